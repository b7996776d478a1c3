tag: {name: files, description: A sandbox's files}
errors: [404, 409, 410, 422, 501, 502, 503, 504, 507]

paths:
  /v1/sandboxes/{sandbox}/file:
    get:
      operationId: readFile
      summary: Download a file
      parameters: [$ref: guestPath, $ref: guestUser]
      responses:
        200:
          description: Its contents
          content: &bytes
            application/octet-stream: {schema: {$ref: Bytes}}
    put:
      operationId: writeFile
      summary: Write a file in place, and make its missing parents
      parameters:
        - $ref: guestPath
        - $ref: guestUser
        - name: mode
          description: Permissions, in octal
          schema: {type: string, pattern: "^0*[0-7]{1,4}$"}
      requestBody: {content: *bytes}
      responses:
        200: {description: The file, schema: {$ref: FileEntry}}
    delete:
      operationId: removeFile
      summary: Remove a file or a directory
      parameters:
        - $ref: guestPath
        - $ref: guestUser
        - {name: recursive, description: With all beneath it, schema: {type: boolean}}
      responses:
        204: {description: It is gone}

  /v1/sandboxes/{sandbox}/stat:
    get:
      operationId: statFile
      summary: Describe a file
      parameters: [$ref: guestPath, $ref: guestUser]
      responses:
        200: {description: The file, schema: {$ref: FileEntry}}

  /v1/sandboxes/{sandbox}/directory:
    get:
      operationId: listDirectory
      summary: List a directory
      parameters:
        - $ref: guestPath
        - $ref: guestUser
        - {name: depth, schema: {type: integer, minimum: 1, maximum: 1000, default: 1}}
      responses:
        200: {description: Its entries, schema: {type: array, items: {$ref: FileEntry}}}
    post:
      operationId: makeDirectory
      summary: Make a directory and its missing parents
      parameters: [$ref: guestPath, $ref: guestUser]
      responses:
        201: {description: The directory, schema: {$ref: FileEntry}}

  /v1/sandboxes/{sandbox}/move:
    post:
      operationId: moveFile
      summary: Move a file or a directory
      parameters:
        - $ref: guestPath
        - $ref: guestUser
        - {name: to, required: true, description: The new path, schema: {$ref: Text}}
      responses:
        200: {description: The file at its new path, schema: {$ref: FileEntry}}

  /v1/sandboxes/{sandbox}/tree:
    get:
      operationId: readTree
      summary: Download a file or a directory as a tar archive
      parameters:
        - $ref: guestPath
        - $ref: guestUser
        - {name: name, description: For the archive's top entry, schema: {$ref: Text}}
      responses:
        200:
          description: The guest makes the archive, so unpack it as hostile
          content: &tar
            application/x-tar: {schema: {$ref: Bytes}}
    put:
      operationId: writeTree
      summary: Unpack a tar archive beneath a directory
      parameters: [$ref: guestPath, $ref: guestUser]
      requestBody: {required: true, content: *tar}
      responses:
        204: {description: It is unpacked}

  /v1/sandboxes/{sandbox}/watch:
    get:
      operationId: watchDirectory
      summary: Follow what happens in a directory
      parameters:
        - $ref: guestPath
        - $ref: guestUser
        - {name: recursive, description: With all beneath it, schema: {type: boolean}}
      responses:
        200:
          description: A line once the watch has begun, then one for each event
          content:
            application/x-ndjson:
              schema: {oneOf: [$ref: WatchBegun, $ref: WatchEvent, $ref: StreamError]}

  /v1/sandboxes/{sandbox}/changes:
    get:
      operationId: listChanges
      summary: List the files that differ from the template
      responses:
        200: {description: The changes, schema: {type: array, items: {$ref: Change}}}

components:
  parameters:
    guestPath:
      name: path
      in: query
      required: true
      description: A relative path starts at the user's home
      schema: {$ref: Text}
    guestUser:
      name: user
      in: query
      description: Whose rights apply; by default the template's user
      schema: {$ref: Text}

  schemas:
    FileType: {type: string, enum: [file, directory, symlink, other]}
    FileEntry:
      type: object
      required: [name, path, type, size, mode, owner, group]
      properties:
        name: {type: string}
        path: {type: string}
        type: {$ref: FileType}
        size: {$ref: Count}
        mode: {type: integer, description: Permission bits}
        owner: {type: string}
        group: {type: string}
        modified_at: {$ref: Time}
        target: {type: string, description: A symlink's}
        target_type: {$ref: FileType, description: Absent if the symlink dangles}
    WatchBegun:
      type: object
      required: [watching]
      properties:
        watching: {type: string}
    WatchEvent:
      type: object
      required: [event, path]
      properties:
        event: {type: string, enum: [create, write, remove, rename, chmod]}
        path: {type: string}
