tag: {name: builds, description: Making templates from Dockerfiles and images}

paths:
  /v1/archives:
    post:
      operationId: uploadArchive
      summary: Upload a build's context, an image or a program
      parameters: [$ref: actingFor]
      requestBody:
        description: It may be compressed
        required: true
        content:
          application/x-tar: {schema: {$ref: Bytes}}
      responses:
        201: &archive {description: The cache has it, schema: {$ref: Archive}}
      errors: [404, 507]

  /v1/archives/{digest}:
    get:
      operationId: getArchive
      summary: Ask whether an archive is uploaded already
      parameters: [$ref: actingFor]
      responses:
        200: *archive
      errors: [404]

  /v1/builds:
    post:
      operationId: startBuild
      summary: Build a template
      description: Without `detach`, closing the connection cancels the build.
      requestBody: {required: true, schema: {$ref: BuildOptions}}
      responses:
        200:
          description: The log, which begins with `started`
          content: &log
            application/x-ndjson: {schema: {$ref: BuildLogLine}}
        202: {description: "With `detach`: the build", schema: {$ref: Build}}
      errors: [404, 409, 501, 503, 507]
    get:
      operationId: listBuilds
      summary: List builds
      responses:
        200: {description: The builds, schema: {type: array, items: {$ref: Build}}}

  /v1/builds/{build}:
    get:
      operationId: getBuild
      summary: Show a build
      responses:
        200: {description: The build, schema: {$ref: Build}}
      errors: [404]
    delete:
      operationId: cancelBuild
      summary: Cancel a build
      responses:
        204: {description: It has ended}
      errors: [404]

  /v1/builds/{build}/log:
    get:
      operationId: readBuildLog
      summary: Read a build's log
      parameters:
        - name: offset
          description: How many entries to skip
          schema: {type: integer, minimum: 0, maximum: 2147483647}
        - {name: follow, description: Go on until the build ends, schema: {type: boolean}}
      responses:
        200: {description: "Entries, and the outcome once there is one", content: *log}
      errors: [404]

  /v1/builds/{build}/images:
    post:
      operationId: supplyImage
      summary: Answer a log's `pull` entry
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [reference, archive]
          properties:
            reference: {$ref: Text, description: As in the entry}
            archive: {$ref: Text, description: The digest of the uploaded image}
      responses:
        204: {description: The build goes on}
      errors: [404, 409]

  /v1/build-cache:
    get:
      operationId: getBuildCache
      summary: Show the size of the build cache
      parameters: [$ref: actingFor]
      responses:
        200:
          description: Its size
          schema: {type: object, required: [bytes], properties: {bytes: {$ref: Count}}}
      errors: [404]
    delete:
      operationId: clearBuildCache
      summary: Empty the build cache
      parameters: [$ref: actingFor]
      responses:
        204: {description: It is empty}
      errors: [404]

components:
  parameters:
    build: {name: build, in: path, required: true, description: Its id, schema: {$ref: Text}}
    digest: {name: digest, in: path, required: true, schema: {$ref: Digest}}

  schemas:
    Digest: {type: string, pattern: "^[0-9a-f]{64}$", description: An archive's SHA-256}
    Archive:
      type: object
      required: [digest]
      properties:
        digest: {$ref: Digest}
    BuildOptions:
      description: The source is `dockerfile`, `image` or `image_archive`
      type: object
      additionalProperties: false
      required: [template]
      properties:
        template: {$ref: Text, description: "`NAME` or `NAME:TAG`"}
        tenant: {$ref: Text, description: "For the operator: build as this tenant"}
        shared: {type: boolean, description: "For the operator: let every tenant use it"}
        tags: {$ref: Texts, description: Further tags}
        description: {$ref: TemplateDescription}
        dockerfile: {$ref: Text, description: Its text}
        target: {$ref: Text, description: The stage to end with}
        args: {$ref: Variables, description: Values for `ARG`}
        context: {$ref: Digest}
        allow: {$ref: NetworkRules, description: The network of `RUN` and `ADD`}
        secret_values:
          description: For `RUN --mount=type=secret`, by id and in base64
          type: object
          additionalProperties: {type: string}
        image: {$ref: Text, description: "An image in a registry, or in `image_archive`"}
        image_archive: {$ref: Digest, description: An OCI layout or what `docker save` wrote}
        no_cache: {type: boolean, description: Do every step afresh}
        pull: {type: boolean, description: Ask the registries again}
        client_pulls: {type: boolean, description: The client supplies the images}
        username: {$ref: Text, description: For the registry}
        password: {$ref: Text}
        detach: {type: boolean, description: Answer at once and let the build go on}
    Build:
      type: object
      required: [id, template, state, started_at]
      properties:
        id: {type: string}
        tenant: {$ref: Owner}
        template: {type: string}
        state: {type: string, enum: [running, succeeded, failed]}
        version: {type: string, description: The version that it made}
        started_at: {$ref: Time}
        ended_at: {$ref: Time}
        line: {type: integer, description: The Dockerfile's line that it has reached}
        error: {$ref: Error}
    BuildLogLine:
      oneOf: [$ref: BuildStarted, $ref: BuildLogEntry, $ref: BuildDone, $ref: StreamError]
    BuildStarted:
      type: object
      required: [type, id]
      properties:
        type: {type: string, const: started}
        id: {type: string}
    BuildLogEntry:
      type: object
      required: [type, time_ms, text]
      properties:
        type: {type: string, enum: [step, cached, output, note, progress, pull]}
        time_ms: {$ref: Count, description: Since 1970}
        text: {type: string}
        step: {type: integer, description: "For `step`: its number"}
        steps: {type: integer, description: "For `step`: how many there are"}
        line: {type: integer, description: "For `step`: its line"}
        done: {$ref: Count, description: "For `progress`: bytes so far"}
        total: {$ref: Count, description: "For `progress`: bytes in all, or 0"}
        reference: {type: string, description: "For `pull`: the image that the build waits for"}
    BuildDone:
      type: object
      required: [type, template, version]
      properties:
        type: {type: string, const: done}
        template: {type: string}
        version: {type: string}
