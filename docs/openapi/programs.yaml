tag: {name: programs, description: "JavaScript, TypeScript and Wasm that run in an isolate"}
errors: [404, 409, 410, 422, 501, 502, 503, 504, 507]

components:
  schemas:
    ProgramFiles:
      description: By their relative paths. A file is its text, or any bytes in base64
      type: object
      additionalProperties:
        oneOf: &content
          - type: string
          - type: object
            additionalProperties: false
            required: [base64]
            properties:
              base64: {type: string}
    Program:
      description: It has exactly one of `code`, `files` and `archive`
      type: object
      additionalProperties: false
      properties: &program
        code: {$ref: Text, description: The text of its only file}
        files: {$ref: ProgramFiles}
        archive:
          $ref: Text
          description: The digest of an uploaded tar archive of its files, plain or with gzip
        entry:
          $ref: Text
          description: >-
            The name of its main file, whose extension gives the language. The default is the only
            file's, and `main.js` for `code`
        args: {$ref: Texts, description: For `process.argv`}
        stdin:
          description: All of its standard input. Without it, a read of that fails
          oneOf: *content
        env: {$ref: Variables}
        timeout_ms: {$ref: Timeout}
    ProgramWithSandbox:
      description: It has exactly one of `code`, `files` and `archive`
      type: object
      additionalProperties: false
      properties:
        <<: *program
        sandbox: {$ref: SandboxOptions, description: The template is `isolate`}
    ProgramResult:
      type: object
      required: [sandbox, exit, stdout, stderr]
      properties:
        sandbox: {type: string, description: The isolate's id}
        exit: {$ref: Exit}
        stdout: {type: string, description: Bytes that are not UTF-8 become U+FFFD}
        stderr: {type: string}
        truncated: {type: boolean, description: Output past 16 MiB was left out}
        notices: {$ref: Notices}

paths:
  /v1/run:
    post:
      operationId: runProgram
      summary: Run a program in a new isolate, and remove that
      description: >-
        Code that does not compile, or throws, prints its error and exits with the code 1. If the
        caller goes away, the isolate is removed.
      requestBody: {required: true, schema: {$ref: ProgramWithSandbox}}
      responses:
        200: &result
          description: The result, or the output as it comes if `Accept` names the stream
          content:
            application/json: {schema: {$ref: ProgramResult}}
            application/vnd.hutch.stream: {schema: {$ref: OutputStream}}

  /v1/sandboxes/{sandbox}/run:
    post:
      operationId: runProgramInSandbox
      summary: Run a program in an isolate
      description: If the caller goes away, the program is interrupted.
      requestBody: {required: true, schema: {$ref: Program}}
      responses:
        200: *result
