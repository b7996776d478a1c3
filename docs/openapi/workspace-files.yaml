tag: {name: workspace files, description: A workspace's files and versions. None needs a sandbox}
errors: [404, 409, 422]

paths:
  /v1/workspaces/{workspace}/versions:
    get:
      operationId: listVersions
      summary: List versions
      parameters:
        - $ref: branch
        - $ref: beneath
        - {name: task, schema: {$ref: Text}}
        - {name: step, schema: {$ref: Text}}
        - {name: sandbox, description: An id or its start, schema: {$ref: Text}}
        - name: before
          description: Only those older than this version
          schema: {type: integer, minimum: 1, maximum: 2147483647}
        - {name: limit, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
      responses:
        200: {description: Newest first, schema: {type: array, items: {$ref: WorkspaceVersion}}}

  /v1/workspaces/{workspace}/changes:
    get:
      operationId: compareVersions
      summary: List the files that differ between two versions
      parameters: &comparison
        - $ref: branch
        - $ref: beneath
        - name: from
          description: >-
            By default the newest of `from_branch`, or else the one before `to`. With a `branch` and
            no `to`, it is the version that the branch was made from
          schema: {$ref: VersionNumber}
        - {name: from_branch, description: By default the same as `branch`, schema: {$ref: Text}}
        - {name: to, description: By default the newest, schema: {$ref: VersionNumber}}
      responses:
        200: &entries {description: The files, schema: {type: array, items: {$ref: WorkspaceEntry}}}

  /v1/workspaces/{workspace}/diff:
    get:
      operationId: diffVersions
      summary: Show how two versions differ
      parameters: *comparison
      responses:
        200:
          description: A unified diff
          content:
            text/x-diff: {schema: {type: string}}

  /v1/workspaces/{workspace}/rollback:
    post:
      operationId: rollBackWorkspace
      summary: Make a new version with an old one's files
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [version]
          properties:
            version: {$ref: VersionNumber}
            path: {$ref: Text, description: Only this file or directory}
            branch: {$ref: Text, description: Roll back that branch}
      responses: &changed
        200: {description: The newest version, schema: {$ref: NewestVersion}}
      errors: [507]

  /v1/workspaces/{workspace}/directory:
    get:
      operationId: listWorkspaceDirectory
      summary: List a directory
      parameters:
        - $ref: branch
        - $ref: beneath
        - $ref: version
        - {name: depth, schema: {type: integer, minimum: 1, maximum: 2147483647, default: 1}}
      responses:
        200: *entries

  /v1/workspaces/{workspace}/file:
    get:
      operationId: readWorkspaceFile
      summary: Download a file
      parameters: [$ref: branch, $ref: workspacePath, $ref: version]
      responses:
        200:
          description: Its contents
          content: &bytes
            application/octet-stream: {schema: {$ref: Bytes}}
    put:
      operationId: writeWorkspaceFile
      summary: Write a file
      parameters:
        - $ref: branch
        - $ref: workspacePath
        - name: mode
          description: Permissions, in octal
          schema: {type: string, pattern: "^0*[0-7]{1,3}$"}
      requestBody: {content: *bytes}
      responses: *changed
      errors: [507]
    delete:
      operationId: removeWorkspaceFile
      summary: Remove a file or a directory
      parameters: [$ref: branch, $ref: workspacePath]
      responses: *changed
      errors: [507]

  /v1/workspaces/{workspace}/tree:
    get:
      operationId: exportWorkspaceFiles
      summary: Download a version's files
      parameters: [$ref: branch, $ref: version]
      responses: &archive
        200:
          description: A tar archive
          content: &tar
            application/x-tar: {schema: {$ref: Bytes}}
    put:
      operationId: importWorkspaceFiles
      summary: Lay an archive's files over the workspace
      parameters:
        - $ref: branch
        - {name: delete, description: Remove what the archive lacks, schema: {type: boolean}}
        - name: checkout
          description: The files are a git checkout of the exported repository
          schema: {type: boolean}
      requestBody: {description: "Plain, gzip or zstd", required: true, content: *tar}
      responses: *changed
      errors: [507]

  /v1/workspaces/{workspace}/repository:
    get:
      operationId: exportWorkspaceRepository
      summary: Download all versions as a git repository
      parameters: [$ref: branch]
      responses: *archive
      errors: [507]

components:
  parameters:
    branch:
      name: branch
      in: query
      description: A fork's id or its start. By default `main`, which is the workspace itself
      schema: {$ref: Text}
    workspacePath: {name: path, in: query, required: true, schema: {$ref: Text}}
    beneath: {name: path, in: query, description: Only what is at or beneath, schema: {$ref: Text}}
    version:
      name: version
      in: query
      description: By default the newest
      schema: {$ref: VersionNumber}

  schemas:
    VersionNumber: {type: integer, minimum: 0, maximum: 2147483647}
    NewestVersion:
      type: object
      required: [version]
      properties:
        version: {$ref: VersionNumber}
    WorkspaceEntry:
      type: object
      required: [path, type, size, mode]
      properties:
        path: {type: string}
        type: {type: string, enum: [file, directory, symlink]}
        size: {$ref: Count}
        mode: {type: integer, description: Permission bits}
        modified_at: {$ref: Time}
        change: {$ref: ChangeKind, description: Only in a comparison}
    WorkspaceVersion:
      type: object
      required: [version, time, cause, changed, changes]
      properties:
        version: {$ref: VersionNumber}
        time: {$ref: Time}
        cause: {type: string, examples: [command, files, import, keep, undo, rollback to 3]}
        tenant: {type: string}
        key: {type: string}
        sandbox: {type: string}
        command: {type: string}
        task: {type: string}
        step: {type: string}
        candidates:
          description: All who may have made the changes, if several commands ran at once
          type: array
          items:
            type: object
            properties:
              command: {type: string}
              key: {type: string}
              task: {type: string}
              step: {type: string}
        kept:
          description: The branch that was merged, and its version
          type: object
          properties: {branch: {type: string}, version: {$ref: VersionNumber}}
        bytes: {$ref: Count}
        files: {$ref: Count}
        conflicts:
          type: array
          items: {type: object, properties: {path: {type: string}, copy: {type: string}}}
        changed: {$ref: Count, description: How many paths changed}
        changes: {type: array, items: {$ref: Change}, description: The first 20 of them}
