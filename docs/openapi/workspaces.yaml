tag: {name: workspaces, description: Versioned folders that outlive sandboxes}

components:
  parameters:
    workspace:
      name: workspace
      in: path
      required: true
      description: A workspace's name or id
      schema: {$ref: Text}

  schemas:
    WorkspaceLimits:
      type: object
      additionalProperties: false
      properties: &limits
        max_bytes: {type: integer, format: int64, minimum: 1, maximum: 274877906944}
        max_files: {type: integer, minimum: 1, maximum: 1000000}
    Workspace:
      type: object
      required: [id, name, max_bytes, max_files, stored_bytes, created_at, grants]
      properties:
        <<: *limits
        id: {type: string}
        tenant: {$ref: Owner}
        name: {type: string}
        version: {$ref: Count, description: The newest}
        oldest_version: {$ref: Count}
        bytes: {$ref: Count, description: In the newest version}
        files: {$ref: Count}
        stored_bytes: {$ref: Count, description: Of all versions on the host's disk}
        created_at: {$ref: Time}
        changed_at: {$ref: Time}
        grants: {type: array, items: {$ref: Grant}}
    Grant:
      type: object
      additionalProperties: false
      required: [key, access]
      properties:
        key: {$ref: Text, description: A key's id}
        access: {type: string, enum: [none, read, write]}
        pattern: {$ref: Text, default: "**", description: The paths that it applies to}
    Mount:
      description: A workspace in a sandbox
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: Text}
        path: {type: string, pattern: "^/", default: /workspace}
        read_only: {type: boolean}
    Attachment:
      description: A workspace as a sandbox or a snapshot has it
      type: object
      required: [name, path, read_only]
      properties:
        name: {type: string}
        path: {type: string}
        read_only: {type: boolean}
        branch: {type: string, description: Its id. Absent for the workspace itself}
    Branch:
      description: A fork's own line of versions
      type: object
      required: [id, parent, start_version, version, created_at]
      properties:
        id: {type: string, description: That of the sandbox for which it was made}
        tenant: {$ref: Owner}
        parent: {type: string, description: The sandbox of which that is a copy}
        start_version: {$ref: Count, description: The parent's version at that moment}
        version: {$ref: Count, description: The newest}
        kept_version: {$ref: Count, description: The last that the workspace has been given}
        bytes: {$ref: Count}
        files: {$ref: Count}
        created_at: {$ref: Time}
        changed_at: {$ref: Time}
    Notices:
      description: What went wrong in saving or refreshing the sandbox's workspaces
      type: array
      items:
        type: object
        required: [kind, workspace, message]
        properties:
          kind: {type: string, enum: [conflict, denied, unsaved, stale]}
          workspace: {type: string}
          path: {type: string}
          copy: {type: string, description: Where the other side of a conflict is kept}
          message: {type: string}

paths:
  /v1/workspaces:
    post:
      operationId: createWorkspace
      summary: Create a workspace
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [name]
          properties:
            <<: *limits
            name: {$ref: Name}
            tenant: {$ref: Text, description: "For the operator: who is to own it"}
      responses:
        201: &workspace {description: The workspace, schema: {$ref: Workspace}}
      errors: [404, 409, 507]
    get:
      operationId: listWorkspaces
      summary: List workspaces
      responses:
        200: {description: The workspaces, schema: {type: array, items: {$ref: Workspace}}}

  /v1/workspaces/{workspace}:
    get:
      operationId: getWorkspace
      summary: Show a workspace
      responses:
        200: *workspace
      errors: [404]
    delete:
      operationId: removeWorkspace
      summary: Remove a workspace that no sandbox or snapshot has
      responses:
        204: {description: It is gone with all its versions}
      errors: [404, 409]

  /v1/workspaces/{workspace}/limits:
    post:
      operationId: limitWorkspace
      summary: Change a workspace's limits
      requestBody: {schema: {$ref: WorkspaceLimits}}
      responses:
        200: *workspace
      errors: [404, 409]

  /v1/workspaces/{workspace}/grants:
    post:
      operationId: grantAccess
      summary: Set what a key may do with some paths
      requestBody: {required: true, schema: {$ref: Grant}}
      responses:
        204: {description: It is in force}
      errors: [404]
    delete:
      operationId: revokeAccess
      summary: Remove a key's grants
      parameters:
        - {name: key, required: true, description: Its id, schema: {$ref: Text}}
        - {name: pattern, description: Only the grant with this pattern, schema: {$ref: Text}}
      responses:
        204: {description: They are gone}
      errors: [404]

  /v1/workspaces/{workspace}/prune:
    post:
      operationId: pruneWorkspace
      summary: Remove old versions, and the branches that nothing needs
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          minProperties: 1
          properties:
            keep: {type: integer, minimum: 1, maximum: 2147483647, description: So many stay}
            older_than_ms: {type: integer, format: int64, minimum: 1, maximum: 4611686018427387903}
      responses:
        200:
          description: What was removed
          schema:
            type: object
            required: [versions, branches, bytes]
            properties:
              versions: {$ref: Count}
              branches: {$ref: Count}
              bytes: {$ref: Count}
      errors: [404, 409, 422, 507]

  /v1/workspaces/{workspace}/branches:
    get:
      operationId: listBranches
      summary: List the branches that forks have made
      responses:
        200: {description: Oldest first, schema: {type: array, items: {$ref: Branch}}}
      errors: [404]

  /v1/sandboxes/{sandbox}/save:
    post:
      operationId: saveWorkspaces
      summary: Save a sandbox's workspaces now
      responses:
        200:
          description: The version that the sandbox has of each, by name
          schema: &versions
            type: object
            required: [versions]
            properties:
              versions: {type: object, additionalProperties: {$ref: Count}}
              notices: {$ref: Notices}
      errors: [404, 409, 410, 422, 501, 502, 503, 504, 507]

  /v1/sandboxes/{sandbox}/keep:
    post:
      operationId: keepBranches
      summary: Merge a sandbox's branches into their workspaces
      description: The sandbox may be paused or removed. A running one is saved first.
      responses:
        200: {description: "The newest version of each workspace, by name", schema: *versions}
      errors: [404, 409, 410, 422, 501, 502, 503, 504, 507]
