tag: {name: sandboxes, description: "The life of a sandbox, which is one microVM"}

paths:
  /v1/sandboxes:
    post:
      operationId: createSandbox
      summary: Create a sandbox
      requestBody: {schema: {$ref: SandboxOptions}}
      responses:
        201: {description: The new sandbox, schema: {$ref: Sandbox}}
        200: {description: The sandbox that has this name already, schema: {$ref: Sandbox}}
      errors: &starting [404, 409, 410, 422, 501, 502, 503, 504, 507]
    get:
      operationId: listSandboxes
      summary: List sandboxes
      parameters:
        - {name: all, description: Add the last 1000 that ended, schema: {type: boolean}}
      responses:
        200: {description: Oldest first, schema: {type: array, items: {$ref: Sandbox}}}

  /v1/sandboxes/{sandbox}:
    get:
      operationId: getSandbox
      summary: Show a sandbox, even one that has ended
      responses: &sandbox
        200: {description: The sandbox, schema: {$ref: Sandbox}}
      errors: [404]
    patch:
      operationId: changeSandbox
      summary: Change when a sandbox pauses and wakes by itself
      description: It may be running or paused. What is left out stays as it is.
      requestBody:
        schema:
          type: object
          additionalProperties: false
          properties:
            on_timeout:
              description: If `wake` is true and this is left out, it becomes `pause`
              type: string
              enum: [end, pause]
            idle_pause_ms:
              description: Pause after this long without a request, counted from now; 0 for never
              type: integer
              minimum: 0
              maximum: 86400000
            wake: {type: boolean, description: A request resumes the sandbox if it is paused}
      responses: *sandbox
      errors: [404, 409, 410]
    delete:
      operationId: removeSandbox
      summary: End a sandbox
      description: A sandbox whose changes to a workspace cannot be saved is paused instead.
      parameters:
        - {name: force, in: query, description: Discard such changes, schema: {type: boolean}}
      responses:
        204: {description: "It has ended, now or before"}
      errors: [404, 409]

  /v1/sandboxes/{sandbox}/timeout:
    post:
      operationId: setSandboxTimeout
      summary: Set a sandbox's lifetime, counted from now
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [timeout_ms]
          properties:
            timeout_ms: {$ref: Timeout}
      responses: *sandbox
      errors: [404, 409, 410]

  /v1/sandboxes/{sandbox}/pause:
    post:
      operationId: pauseSandbox
      summary: Save a sandbox to disk and stop it
      description: One that is paused stays so. It is kept until it is removed.
      responses: *sandbox
      errors: *starting

  /v1/sandboxes/{sandbox}/resume:
    post:
      operationId: resumeSandbox
      summary: Resume a sandbox, unless it is running
      requestBody:
        schema:
          type: object
          additionalProperties: false
          properties:
            timeout_ms: {$ref: Timeout}
            cold: {type: boolean, description: Boot from the disk alone}
      responses: *sandbox
      errors: *starting

  /v1/sandboxes/{sandbox}/fork:
    post:
      operationId: forkSandbox
      summary: Copy a sandbox with its memory and processes
      requestBody:
        schema:
          type: object
          additionalProperties: false
          properties:
            count: {type: integer, minimum: 1, maximum: 64, default: 1}
            share_workspaces:
              type: boolean
              description: The copies write where the sandbox does, and get no branches of their own
            timeout_ms: {$ref: Timeout}
      responses:
        201:
          description: The copies. If one fails, none is made
          schema: {type: array, items: {$ref: Sandbox}}
      errors: *starting

  /v1/sandboxes/{sandbox}/rollback:
    post:
      operationId: rollBackSandbox
      summary: Put a sandbox back to a snapshot
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [snapshot]
          properties:
            snapshot: {$ref: Text, description: "An id, a unique prefix of it, or a name"}
            force: {type: boolean, description: Discard workspace changes that cannot be saved}
      responses: *sandbox
      errors: *starting

components:
  parameters:
    sandbox:
      name: sandbox
      in: path
      required: true
      description: A sandbox's id, a unique prefix of it, or its name
      schema: {$ref: Text}

  schemas:
    SandboxOptions:
      type: object
      additionalProperties: false
      properties:
        template: {$ref: Text, description: "`NAME`, `NAME:TAG` or a version; by default `base`"}
        from: {$ref: Text, description: "A snapshot, which fixes the template and the sizes"}
        cold: {type: boolean, description: "With `from`: boot from the snapshot's disk alone"}
        name: {$ref: Name}
        cpus: {$ref: Cpus}
        memory_mb: {$ref: MemoryMb}
        disk_mb: {$ref: DiskMb}
        timeout_ms: {$ref: Timeout, description: The lifetime; by default 5 minutes}
        cpu_time_ms: {type: integer, minimum: 1, maximum: 2764800000, description: A cap on CPU time}
        env: {$ref: Variables, description: For every command}
        secrets: {$ref: Texts, description: The names of the secrets that it may use}
        metadata: {$ref: Metadata}
        on_timeout: {$ref: TimeoutAction}
        idle_pause_ms: {$ref: Timeout, description: Pause after this long without a request}
        wake: {type: boolean, description: A request resumes the sandbox if it is paused}
        workspaces: {type: array, maxItems: 8, items: {$ref: Mount}}
        datasets: {type: array, maxItems: 16, items: {$ref: DatasetMount}}
        network: {$ref: NetworkPolicy}
        outbound: {$ref: OutboundRoutes}
    OutboundRoutes:
      description: "By host, the names of the workers that answer its HTTP and HTTPS requests"
      type: object
      maxProperties: 64
      additionalProperties: {type: string}
    TimeoutAction: {type: string, enum: [end, pause], default: end}
    Metadata:
      description: The caller's own strings
      type: object
      additionalProperties: {type: string}
    Sandbox:
      type: object
      required: [id, state, template, cpus, memory_mb, timeout_ms, on_timeout, wake,
                 metadata, created_at, cpu_used_ms]
      properties:
        id: {$ref: Id}
        tenant: {$ref: Owner}
        name: {type: string}
        key: {type: string, description: The id of the key that created it}
        task: {type: string, description: Its creator's `Hutch-Task`}
        step: {type: string, description: Its creator's `Hutch-Step`}
        state: {type: string, enum: [running, paused, ended]}
        reason:
          description: Why it ended, or was paused without being asked to
          type: string
          enum: [removed, timeout, cpu-time, crashed, shutdown, guest-fault, start-failed,
                 host-reboot, withdrawn, idle, budget, storage, host-disk, host-memory, drain,
                 resume-failed, unsaved]
        detail: {type: string, description: The reason as a sentence}
        unsaved: {type: string, description: "While paused, why it holds changes that its workspaces lack"}
        template: {type: string}
        template_version: {type: string}
        runtime: {type: string, enum: [isolate], description: A machine has none}
        worker: {type: string, description: The id of the worker whose isolate this is}
        controller: {type: string, description: "`isolate/ID` or `worker/ID`, if that created it"}
        from: {type: string, description: The id of the snapshot that it was started from}
        cpus: {$ref: Cpus}
        memory_mb: {$ref: MemoryMb}
        disk_mb: {$ref: DiskMb}
        timeout_ms: {$ref: Count}
        cpu_time_ms: {$ref: Count}
        on_timeout: {$ref: TimeoutAction}
        idle_pause_ms: {$ref: Count}
        wake: {type: boolean}
        workspaces: {type: array, items: {$ref: Attachment}}
        datasets: {type: array, items: {$ref: DatasetAttachment}}
        notices: {$ref: Notices, description: Only in the reply to a rollback}
        metadata: {$ref: Metadata}
        network: {$ref: NetworkPolicy}
        outbound: {$ref: OutboundRoutes}
        secrets: {$ref: Texts}
        created_at: {$ref: Time}
        expires_at: {$ref: Time, description: Only while it runs}
        ended_at: {$ref: Time}
        cpu_used_ms: {$ref: Count}
        stored_bytes: {$ref: Count, description: "While paused: what only this sandbox holds"}
        machine:
          description: Its QEMU, for the operator
          type: object
          required: [pid, uid]
          properties:
            pid: {type: integer}
            uid: {type: integer, format: int64}
