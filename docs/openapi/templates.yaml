tag: {name: templates, description: The images that sandboxes start from}

paths:
  /v1/templates:
    get:
      operationId: listTemplates
      summary: List every version of every template
      parameters:
        - $ref: actingFor
        - name: installed
          description: With `false`, list the built-in templates that the host has yet to install
          schema: {type: boolean, default: true}
      responses:
        200: {description: The versions, schema: {type: array, items: {$ref: Template}}}
      errors: [404]

  /v1/templates/{template}:
    get:
      operationId: getTemplate
      summary: Show a version
      parameters: [$ref: actingFor]
      responses: &template
        200: {description: The version, schema: {$ref: Template}}
      errors: [404]
    delete:
      operationId: removeTemplate
      summary: Remove a tag, or all tags of a name or a version
      parameters: [$ref: actingFor]
      responses:
        204: {description: They are gone}
      errors: [404, 409]

  /v1/templates/{template}/tags:
    post:
      operationId: tagTemplate
      summary: Point tags at a version
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [tags]
          properties:
            tags: {type: array, minItems: 1, items: {type: string}}
            tenant: {$ref: Text, description: "For the operator: the tenant to act for"}
      responses: *template
      errors: [404, 409]

components:
  parameters:
    actingFor:
      name: tenant
      in: query
      description: "For the operator: the tenant to act for"
      schema: {$ref: Text}
    template:
      name: template
      in: path
      required: true
      description: "`NAME`, `NAME:TAG` or a version"
      schema: {$ref: Text}

  schemas:
    TemplateDescription:
      description: Other members are kept as they are given
      type: object
      additionalProperties: true
      properties: &description
        description: {type: string}
        user: {type: string, description: Who runs commands}
        cwd: {type: string, description: Where they run; by default the user's home}
        env: {$ref: Variables}
        files:
          description: The command that runs a source file, by the file's extension
          type: object
          additionalProperties: {$ref: Texts}
        start: {$ref: Texts, description: A command that is running when a sandbox begins}
        start_at: {type: string, enum: [snapshot, create], default: snapshot}
        ready: {$ref: Texts, description: A command that is repeated until it exits with 0}
        ready_timeout_ms: {type: integer, minimum: 1, maximum: 600000, default: 60000}
        cpus: {$ref: Cpus}
        memory_mb: {$ref: MemoryMb}
        disk_mb: {$ref: DiskMb}
        pool_size: {type: integer, minimum: 0, maximum: 64, description: Guests to keep warm}
    Template:
      description: >-
        One made from an image also has that image's `entrypoint`, `cmd`, `shell`, `labels`,
        `ports` and `onbuild`
      type: object
      additionalProperties: true
      required: [name, tags, built_in, shared, size_bytes, cpus, memory_mb, disk_mb]
      properties:
        <<: *description
        name: {type: string}
        version: {type: string, description: A built-in template has none}
        tags: {$ref: Texts}
        tenant: {$ref: Owner}
        built_in: {type: boolean}
        shared: {type: boolean, description: The operator has shared it with every tenant}
        created_at: {$ref: Time}
        runtime: {type: string, enum: [isolate], description: Absent if its sandboxes are machines}
        disk_mb: {$ref: Count, description: 0 for `isolate`}
        size_bytes: {$ref: Count, description: "Of the image, or of the programs of `isolate`"}
