tag: {name: host, description: The daemon and its machine}

paths:
  /v1/ping:
    get:
      operationId: ping
      summary: Ask whether the daemon answers
      responses: &alive
        200:
          description: Its version
          schema: {type: object, required: [version], properties: {version: {type: string}}}

  /v1/ready:
    get:
      operationId: checkReady
      summary: Ask whether there is room for a new sandbox
      responses: *alive
      errors: [503, 507]

  /v1/openapi.json:
    get:
      operationId: getDescription
      summary: Download this description
      responses:
        200: {description: An OpenAPI document, schema: {type: object}}

  /v1/status:
    get:
      operationId: getStatus
      summary: Show the host's state
      responses:
        200: {description: The state, schema: {$ref: Status}}

  /v1/metrics:
    get:
      operationId: getMetrics
      summary: Read the metrics
      x-operator-only: true
      responses:
        200:
          description: In Prometheus's text format
          content:
            text/plain: {schema: {type: string}}

  /v1/doctor:
    get:
      operationId: examineHost
      summary: Check the host, and boot a test guest
      x-operator-only: true
      responses:
        200: {description: The findings, schema: {type: array, items: {$ref: Finding}}}

  /v1/drain:
    post:
      operationId: drainHost
      summary: Pause every sandbox, and admit no more
      x-operator-only: true
      responses:
        200:
          description: How many were paused
          schema: {type: object, required: [paused], properties: {paused: {$ref: Count}}}
      errors: &moving [409, 410, 422, 502, 503, 504, 507]
    delete:
      operationId: reopenHost
      summary: End a drain, and resume what it paused
      x-operator-only: true
      responses:
        200:
          description: How many were resumed
          schema: {type: object, required: [resumed], properties: {resumed: {$ref: Count}}}
      errors: *moving

components:
  schemas:
    Status:
      description: A tenant sees its own sandboxes, and nothing from `pid` on
      type: object
      required: [version, accelerator, transport, qemu_version, draining, sandboxes, isolates]
      properties:
        version: {type: string}
        tenant: {type: string, description: The caller's}
        accelerator: {type: string, enum: [kvm, tcg, none], description: "`none` on a host that runs only isolates, as are the next three"}
        launcher: {type: string, enum: [libvirt, direct, none]}
        transport: {type: string, enum: [vsock, serial, none]}
        qemu_version: {type: string}
        draining: {type: boolean}
        sandboxes:
          type: object
          required: [running, paused]
          properties:
            running: {$ref: Count}
            paused: {$ref: Count}
        isolates:
          type: object
          required: [running]
          properties:
            running: {$ref: Count, description: They are among the running sandboxes}
            limit: {$ref: Count, description: "The setting `max-isolates`, for the operator"}
        pid: {type: integer}
        state_dir: {type: string}
        listen: {type: string, description: The network listener's address}
        monitor_listen: {type: string, description: The monitoring listener's}
        capacity:
          type: object
          description: For machines
          required: [sandboxes, memory_mb, memory_reserved_mb]
          properties:
            sandboxes: {$ref: Count}
            memory_mb: {$ref: Count}
            memory_reserved_mb: {$ref: Count}
        isolate_pool:
          type: object
          required: [ready, size]
          properties:
            ready: {$ref: Count, description: Processes that wait to become isolates}
            size: {$ref: Count, description: How many it should hold}
        pools: {type: array, items: {$ref: Pool}}
        warnings: {$ref: Texts}
    Pool:
      type: object
      required: [template, cpus, memory_mb, disk_mb, ready, size]
      properties:
        template: {type: string}
        template_version: {type: string}
        tenant: {$ref: Owner}
        cpus: {$ref: Cpus}
        memory_mb: {$ref: MemoryMb}
        disk_mb: {$ref: DiskMb}
        ready: {$ref: Count, description: Warm guests that it holds}
        size: {$ref: Count, description: How many it should hold}
    Finding:
      type: object
      required: [check, status, detail]
      properties:
        check: {type: string}
        status: {type: string, enum: [ok, warning, failed]}
        detail: {type: string}
        fix: {type: string}
