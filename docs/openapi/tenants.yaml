tag: {name: tenants, description: "Who may use the network listener, and how much"}

paths:
  /v1/tenants:
    get:
      operationId: listTenants
      summary: List tenants
      x-operator-only: true
      responses:
        200: {description: The tenants, schema: {type: array, items: {$ref: Tenant}}}

  /v1/tenants/{tenant}:
    get:
      operationId: getTenant
      summary: Show a tenant
      x-operator-only: true
      responses: &tenant
        200: {description: The tenant, schema: {$ref: Tenant}}
      errors: [404]
    put:
      operationId: setTenant
      summary: Create a tenant or change its quotas
      x-operator-only: true
      requestBody: {description: The quotas to change. 0 lifts one, schema: {$ref: Quotas}}
      responses: *tenant
      errors: [404, 409]
    delete:
      operationId: removeTenant
      summary: Remove a tenant that owns nothing
      x-operator-only: true
      responses:
        204: {description: It is gone}
      errors: [404, 409]

  /v1/keys:
    post:
      operationId: createKey
      summary: Create a key, and its tenant if that is new
      x-operator-only: true
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [tenant]
          properties:
            tenant: {$ref: Name}
            label: {$ref: Text}
      responses:
        201: {description: The key, schema: {$ref: Key}}
    get:
      operationId: listKeys
      summary: List keys
      x-operator-only: true
      responses:
        200: {description: The keys, schema: {type: array, items: {$ref: Key}}}

  /v1/keys/{key}:
    delete:
      operationId: revokeKey
      summary: Revoke a key
      x-operator-only: true
      responses:
        204: {description: It no longer works}
      errors: [404]

components:
  parameters:
    tenant: {name: tenant, in: path, required: true, schema: {$ref: Name}}
    key: {name: key, in: path, required: true, description: Its id, schema: {$ref: Text}}

  schemas:
    Quota: {type: integer, minimum: 0, maximum: 2147483647}
    Quotas:
      type: object
      additionalProperties: false
      properties:
        sandboxes: {$ref: Quota, description: Running at one time}
        cpus: {$ref: Quota}
        memory_mb: {$ref: Quota}
        stored_mb: {$ref: Quota}
        requests_per_second: {$ref: Quota}
        budget_cents: {$ref: Quota, description: For each month. The daemon needs prices}
        isolates:
          $ref: Quota
          description: Running at one time. Here 0, the default, grants none, and ends those that run
    Tenant:
      type: object
      required: [name, created_at, quotas, usage]
      properties:
        name: {type: string}
        created_at: {$ref: Time}
        quotas: {$ref: Quotas}
        usage:
          type: object
          required: [sandboxes, paused, cpus, memory_mb, stored_mb]
          properties:
            sandboxes: {$ref: Count}
            isolates: {$ref: Count, description: Of those sandboxes}
            paused: {$ref: Count}
            cpus: {$ref: Count}
            memory_mb: {$ref: Count}
            stored_mb: {$ref: Count}
            budget_cents: {$ref: Count, description: "Spent this month, if the daemon has prices"}
    Key:
      type: object
      required: [id, tenant, created_at]
      properties:
        id: {type: string}
        tenant: {type: string}
        label: {type: string}
        created_at: {$ref: Time}
        key: {type: string, description: The key itself. Only its creation shows it}
