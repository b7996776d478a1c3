tag: {name: records, description: "Events, the audit trail and usage"}
errors: [404]

components:
  parameters:
    ofTenant:
      name: tenant
      in: query
      description: A key shows only its own
      schema: {$ref: Text}
    ofSandbox: {name: sandbox, in: query, description: It may be long gone, schema: {$ref: Text}}
    ofTask: {name: task, in: query, description: A `Hutch-Task` label, schema: {$ref: Text}}
    since: {name: since, in: query, schema: {$ref: Moment}}
    until: {name: until, in: query, description: The first moment left out, schema: {$ref: Moment}}

  schemas:
    Moment:
      description: A time ago, a day, a month or RFC 3339; in UTC unless a zone is given
      type: string
      minLength: 1
      examples: [2h, yesterday, "2026-03", "2026-03-01 12:00"]
    Event:
      type: object
      required: [time, type, details]
      properties:
        <<: &happening
          time: {$ref: Time}
          type: {type: string, examples: [sandbox.created, network.denied]}
          tenant: {$ref: Owner}
          sandbox: {type: string}
          key: {type: string, description: "The id of the key that asked, or `dashboard`"}
          task: {type: string}
          step: {type: string}
          details: {type: object, description: Its members depend on the type}
        summary: {type: string, description: The details in one line}
    AuditRecord:
      type: object
      required: [time, type, details, trail, seq, prev, hash]
      properties:
        <<: *happening
        trail: {type: string, description: The chain that it is in}
        seq: {$ref: Count}
        prev: {type: string, description: The hash of the record before it}
        hash: {type: string}
    TrailReport:
      type: object
      required: [trail, first, last, hash, problems, lost]
      properties:
        trail: {type: string}
        first: {$ref: Count}
        last: {$ref: Count}
        hash: {type: string, description: Of the last record}
        problems: {$ref: Texts, description: None if no record was changed or removed}
        lost: {$ref: Count, description: Events that could not be written}
    Usage:
      type: object
      required: [alive_seconds, vcpu_seconds, memory_gb_seconds, cpu_seconds, stored_gb_seconds,
                 stored_bytes, sent_bytes]
      properties:
        period: {type: string}
        tenant: {$ref: Owner}
        sandbox: {type: string}
        name: {type: string, description: The sandbox's}
        template: {type: string}
        task: {type: string}
        alive_seconds: {type: number}
        vcpu_seconds: {type: number, description: Reserved}
        memory_gb_seconds: {type: number}
        cpu_seconds: {type: number, description: Used}
        stored_gb_seconds: {type: number}
        stored_bytes: {$ref: Count}
        sent_bytes: {$ref: Count}
        cost_by_lifetime: {type: number, description: If the daemon has prices}
        cost_by_active_cpu: {type: number, description: If the daemon has prices}
        currency: {type: string}

paths:
  /v1/events:
    get:
      operationId: readEvents
      summary: Read or follow events
      description: Without `last` or `since`, the latest 100.
      parameters: &filters
        - $ref: ofTenant
        - $ref: ofSandbox
        - $ref: ofTask
        - $ref: since
        - $ref: until
        - name: type
          description: Types or their first words, between commas
          schema: {$ref: Text}
        - name: last
          description: Only the latest so many
          schema: {type: integer, minimum: 1, maximum: 100000}
        - {name: follow, description: Go on as more happens, schema: {type: boolean}}
      responses:
        200:
          description: Oldest first
          content:
            application/x-ndjson: {schema: {oneOf: [$ref: Event, $ref: StreamError]}}

  /v1/audit:
    get:
      operationId: readAudit
      summary: Read or follow the audit trail
      parameters: *filters
      responses:
        200:
          description: Oldest first
          content:
            application/x-ndjson: {schema: {oneOf: [$ref: AuditRecord, $ref: StreamError]}}

  /v1/audit/verification:
    get:
      operationId: verifyAudit
      summary: Check the trails' chains of hashes
      parameters: [$ref: ofTenant]
      responses:
        200: {description: One for each trail, schema: {type: array, items: {$ref: TrailReport}}}

  /v1/usage:
    get:
      operationId: getUsage
      summary: Sum up usage and its cost
      description: Without `since`, it covers a sandbox's whole life, or else one month.
      parameters:
        - $ref: ofTenant
        - $ref: ofSandbox
        - $ref: ofTask
        - $ref: since
        - $ref: until
        - name: by
          description: By default `sandbox` if one is named, else `tenant`
          schema: {type: string, enum: [tenant, sandbox, task]}
        - {name: per, schema: {type: string, enum: [whole, hour, day, month], default: whole}}
      responses:
        200: {description: The sums, schema: {type: array, items: {$ref: Usage}}}
