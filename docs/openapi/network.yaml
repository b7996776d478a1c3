tag: {name: network, description: What a sandbox may connect to}
errors: [404]

paths:
  /v1/sandboxes/{sandbox}/network:
    get:
      operationId: getNetwork
      summary: Show a sandbox's rules
      responses: &policy
        200: {description: The rules in force, schema: {$ref: NetworkPolicy}}
    put:
      operationId: setNetwork
      summary: Replace a sandbox's rules
      requestBody: {schema: {$ref: NetworkPolicy}}
      responses: *policy
      errors: &changing [409, 410, 501, 502, 504]
    patch:
      operationId: amendNetwork
      summary: Add rules and remove others
      requestBody:
        schema:
          type: object
          additionalProperties: false
          properties:
            add: {$ref: NetworkPolicy}
            remove: {$ref: Texts, description: Rules of either kind}
      responses: *policy
      errors: *changing

  /v1/tenants/{tenant}/network:
    get:
      operationId: getNetworkCap
      summary: Show the most that a tenant's sandboxes may be allowed
      x-operator-only: true
      responses: *policy
    put:
      operationId: setNetworkCap
      summary: Set a tenant's cap
      x-operator-only: true
      requestBody: {schema: {$ref: NetworkPolicy}}
      responses: *policy
    delete:
      operationId: resetNetworkCap
      summary: Put a tenant back under the daemon's default cap
      x-operator-only: true
      responses: *policy

components:
  schemas:
    NetworkPolicy:
      description: Nothing is reachable until a rule allows it, and a rule that denies wins
      type: object
      additionalProperties: false
      properties:
        allow: {$ref: NetworkRules}
        deny: {$ref: NetworkRules}
        max_connections: {type: integer, minimum: 1, maximum: 240}
        bytes_per_second: {type: integer, format: int64, minimum: 1024, maximum: 1099511627776}
    NetworkRules:
      type: array
      maxItems: 1000
      items:
        type: string
        description: >-
          A name, `*.DOMAIN`, an address or a range, each with an optional `:PORT` or
          `:FIRST-LAST`. With methods before it or a path after it, it matches only those HTTP
          requests. After `passthrough`, its TLS is not read. Or one of the presets `internet`,
          `pip`, `npm`, `apt` and `github`, of which all but the first allow only downloads
        examples:
          - pip
          - "*.example.com:443"
          - 203.0.113.0/24
          - GET|POST api.example.com/v1/*
          - passthrough bank.example.com:443
