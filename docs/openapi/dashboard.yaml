tag: {name: dashboard, description: "The way into the dashboard, and what its graphs show"}

paths:
  /v1/dashboard/tokens:
    post:
      operationId: createDashboardToken
      summary: Get a URL that opens the operator's dashboard
      x-operator-only: true
      requestBody:
        schema:
          type: object
          additionalProperties: false
          properties:
            lifetime_ms: {type: integer, minimum: 1, maximum: 604800000, default: 28800000}
      responses:
        201:
          description: A URL on loopback, with the token in its fragment
          schema:
            type: object
            required: [url, expires_at]
            properties:
              url: {type: string, format: uri}
              expires_at: {$ref: Time}
    delete:
      operationId: revokeDashboardTokens
      summary: Revoke every such URL
      x-operator-only: true
      responses:
        204: {description: None works any longer}

  /v1/sandboxes/{sandbox}/samples:
    get:
      operationId: listSamples
      summary: Show a sandbox's recent use of CPU, memory and disk
      parameters:
        - {name: last, schema: {type: integer, minimum: 1, maximum: 720, default: 720}}
      responses:
        200: {description: Oldest first, schema: {$ref: Samples}}
      errors: [404]

  /v1/samples:
    get:
      operationId: listAllSamples
      summary: Show the same for every running sandbox
      parameters:
        - {name: last, schema: {type: integer, minimum: 1, maximum: 60, default: 1}}
      responses:
        200:
          description: By the sandboxes' ids
          schema: {type: object, additionalProperties: {$ref: Samples}}

components:
  schemas:
    Samples: {type: array, items: {$ref: Sample}}
    Sample:
      description: What the guest says of itself
      type: object
      required: [time, cpu_percent, memory_used_bytes, memory_cached_bytes, memory_total_bytes,
                 disk_used_bytes, disk_total_bytes]
      properties:
        time: {$ref: Time}
        cpu_percent: {type: number}
        memory_used_bytes: {$ref: Count}
        memory_cached_bytes: {$ref: Count}
        memory_total_bytes: {$ref: Count}
        disk_used_bytes: {$ref: Count}
        disk_total_bytes: {$ref: Count}
