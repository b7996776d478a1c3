tag: {name: workers, description: Programs that serve HTTP from isolates}

paths:
  /v1/workers:
    get:
      operationId: listWorkers
      summary: List workers
      parameters: [$ref: actingFor]
      responses:
        200: {description: Oldest first, schema: {type: array, items: {$ref: Worker}}}
      errors: [404]

  /v1/workers/{worker}:
    get:
      operationId: getWorker
      summary: Show a worker, with its versions and its isolates
      parameters: [$ref: actingFor]
      responses:
        200: {description: The worker, schema: {$ref: Worker}}
      errors: [404]
    put:
      operationId: deployWorker
      summary: Make a new version of a worker, and the worker if it is new
      description: >-
        The version has only the options that this request gives. It is loaded in an isolate first,
        and a failure changes nothing.
      requestBody: {required: true, schema: {$ref: WorkerDeployment}}
      responses:
        201: {description: The new version serves, schema: {$ref: Worker}}
      errors: [404, 409, 410, 422, 501, 502, 503, 504, 507]
    delete:
      operationId: removeWorker
      summary: Remove a worker with its URL, its versions and its log. Its requests end at once
      parameters: [$ref: actingFor]
      responses:
        204: {description: It is gone}
      errors: [404]

  /v1/workers/{worker}/rollback:
    post:
      operationId: rollBackWorker
      summary: Serve an earlier version again, with its options
      description: It is loaded first, as in a deploy, and then acts with the caller's key.
      requestBody:
        schema:
          type: object
          additionalProperties: false
          properties:
            version:
              type: integer
              format: int64
              minimum: 1
              description: By default the one that the present version replaced
            tenant: &tenant {$ref: Text, description: "For the operator: the tenant to act for"}
      responses:
        200: {description: That version serves, schema: {$ref: Worker}}
      errors: [404, 409, 410, 501, 502, 503, 504, 507]

  /v1/workers/{worker}/logs:
    get:
      operationId: readWorkerLog
      summary: Read or follow a worker's console and its uncaught errors
      parameters:
        - $ref: actingFor
        - name: last
          description: Begin with that many of the latest entries
          schema: {type: integer, minimum: 0, maximum: 2147483647}
        - name: follow
          description: Keep the reply open for new entries
          schema: {type: boolean}
      responses:
        200:
          description: Oldest first
          content:
            application/x-ndjson: {schema: {oneOf: [$ref: WorkerLogEntry, $ref: StreamError]}}
      errors: [404]

components:
  parameters:
    worker:
      name: worker
      in: path
      required: true
      description: A name or, except in a deploy, an id
      schema: {$ref: Text}

  schemas:
    WorkerOptions:
      description: Those that its deploy gave
      type: object
      properties:
        variables: {$ref: Texts, description: The names in `env`}
        <<: &options
          public: {type: boolean, description: Its URL needs no token}
          fresh: {type: boolean, description: Every request gets a new isolate}
          memory_mb: {$ref: MemoryMb, description: "For each isolate: by default 128, at most 2048"}
          cpu_time_ms:
            type: integer
            minimum: 1
            maximum: 2147483647
            description: "For each request: by default 30 seconds, at most 5 minutes"
          max_isolates: {type: integer, minimum: 1, maximum: 1000, default: 32}
          idle_timeout_ms:
            type: integer
            minimum: 1
            maximum: 3600000
            default: 30000
            description: An isolate ends after this long without a request
          secrets: {$ref: Texts, description: The names of the secrets that it may use}
          workspaces: {type: array, maxItems: 8, items: {$ref: Mount}}
          network: {$ref: NetworkPolicy}
          outbound:
            description: The workers that answer its requests, by host
            type: object
            additionalProperties: {type: string}
    WorkerDeployment:
      description: It has exactly one of `code`, `files` and `archive`, as a `Program` has
      type: object
      additionalProperties: false
      properties:
        code: {$ref: Text}
        files: {$ref: ProgramFiles}
        archive: {$ref: Text}
        entry: {$ref: Text}
        env: {$ref: Variables}
        tenant: *tenant
        <<: *options
    Worker:
      type: object
      required: [id, name, url, created_at, isolates, versions]
      properties:
        id: {$ref: Id}
        name: {type: string}
        tenant: {$ref: Owner}
        url: {type: string, description: It holds the token unless the worker is public}
        token:
          type: string
          description: The caller's own. A key that may not call the worker gets none
        state:
          type: string
          enum: [idle, running, stopped]
          description: It is `idle` without isolates, and `stopped` once its key is revoked
        version: {type: integer, description: The one that serves}
        public: {type: boolean}
        key: {type: string, description: The id of the API key with which it acts}
        options: {$ref: WorkerOptions}
        created_at: {$ref: Time}
        deployed_at: {$ref: Time, description: Of the last deploy or rollback}
        isolates:
          type: array
          items:
            type: object
            required: [id, version, requests]
            properties:
              id: {$ref: Id, description: Its id as a sandbox}
              version: {type: integer}
              requests: {$ref: Count, description: Under way}
        versions: {type: array, items: {$ref: WorkerVersion}, description: Oldest first}
    WorkerVersion:
      type: object
      required: [version, current, size_bytes, created_at, options]
      properties:
        version: {type: integer}
        current: {type: boolean}
        previous: {type: integer, description: The version that it replaced}
        key: {type: string, description: The id of the API key that deployed it}
        size_bytes: {$ref: Count, description: What it counts as storage}
        created_at: {$ref: Time}
        options: {$ref: WorkerOptions}
    WorkerLogEntry:
      type: object
      required: [time, level, version, source, text]
      properties:
        time: {$ref: Time}
        level: {type: string, enum: [debug, log, info, warn, error]}
        version: {type: integer}
        isolate: {$ref: Id}
        source:
          type: string
          enum: [code, hutch]
          description: hutch reports limits, and isolates that could not start
        text: {type: string, description: It may have several lines}
