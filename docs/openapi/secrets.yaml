tag:
  name: secrets
  description: Credentials that the host adds to a sandbox's requests. No route gives a value out

paths:
  /v1/secrets:
    get:
      operationId: listSecrets
      summary: List secrets
      responses:
        200: {description: The secrets, schema: {type: array, items: {$ref: Secret}}}

  /v1/secrets/{secret}:
    get:
      operationId: getSecret
      summary: Show a secret's terms
      parameters: [$ref: secretOwner]
      responses: &secret
        200: {description: The secret, schema: {$ref: Secret}}
      errors: [404]
    put:
      operationId: setSecret
      summary: Create or change a secret
      parameters: [$ref: secretOwner]
      requestBody: {required: true, schema: {$ref: SecretOptions}}
      responses: *secret
      errors: [404]
    delete:
      operationId: removeSecret
      summary: Remove a secret
      parameters: [$ref: secretOwner]
      responses:
        204: {description: It is gone}
      errors: [404]

components:
  parameters:
    secret: {name: secret, in: path, required: true, schema: {$ref: Name}}
    secretOwner:
      name: tenant
      in: query
      description: "For the operator: the tenant whose secret it is"
      schema: {$ref: Text}

  schemas:
    SecretOptions:
      description: >-
        Give either `value` or `command`. A new secret needs `host`, as does a change of its terms.
      type: object
      additionalProperties: false
      properties:
        value: {$ref: Text, description: One line}
        command:
          $ref: Text
          description: >-
            It runs on the host, and prints the value. Only root and the daemon's user may give
            one, at the management socket
        expires_ms:
          description: How long a command's value lasts; by default 5 minutes
          type: integer
          minimum: 1000
          maximum: 86400000
        host: {$ref: Text, description: "Where it may be sent: `HOST[:PORT]` or `*.DOMAIN`"}
        header: {$ref: Text, description: "By default `Authorization: Bearer {}`"}
        basic_user: {$ref: Text, description: Send it as this user's password}
        env: {$ref: Text, description: The variable that holds the placeholder}
        methods: &rules {type: array, minItems: 1, maxItems: 100, items: {type: string}}
        paths: {<<: *rules, description: Each starts with `/` and may end with `*`}
    Secret:
      type: object
      required: [name, host, header, env, placeholder, source, version, created_at, updated_at]
      properties:
        name: {type: string}
        tenant: {$ref: Owner}
        host: {type: string}
        header: {type: string}
        basic_user: {type: string}
        env: {type: string}
        methods: {$ref: Texts}
        paths: {$ref: Texts}
        placeholder: {type: string, description: What a sandbox has in place of the value}
        source: {type: string, enum: [value, command]}
        expires_ms: {$ref: Count}
        version: {$ref: Count}
        created_at: {$ref: Time}
        updated_at: {$ref: Time}
