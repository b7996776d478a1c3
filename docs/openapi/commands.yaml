tag: {name: commands, description: Programs that run in a sandbox}
errors: [404, 409, 410, 422, 501, 502, 503, 504, 507]

components:
  parameters:
    pid:
      name: pid
      in: path
      required: true
      schema: {type: integer, minimum: 1, maximum: 2147483647}

  schemas:
    Command:
      type: object
      additionalProperties: false
      required: [argv]
      properties: &command
        argv: {$ref: Argv}
        env: {$ref: Variables}
        cwd: {$ref: Text}
        user: {$ref: Text}
        tag: {$ref: Text, description: A label to find it by in the list}
        timeout_ms: {$ref: Timeout}
        spare_orphans: {type: boolean, description: What it left running outlives the time-out}
        stdin: {type: boolean, description: Keep its input open}
        pty: {$ref: TerminalSize}
    AwaitedCommand:
      type: object
      additionalProperties: false
      required: [argv]
      properties:
        <<: *command
        on_disconnect:
          description: If the caller goes away, `kill` ends the command and `remove` the sandbox
          type: string
          enum: [keep, kill, remove]
          default: keep
    TerminalSize:
      type: object
      additionalProperties: false
      required: [rows, cols]
      properties:
        rows: {type: integer, minimum: 1, maximum: 65535}
        cols: {type: integer, minimum: 1, maximum: 65535}
    Exit:
      description: It has either `code` or `signal`
      type: object
      properties:
        code: {type: integer}
        signal: {type: integer}
        cause: {type: string, enum: [timeout, out_of_memory]}
    CommandResult:
      type: object
      required: [pid, exit, stdout, stderr]
      properties:
        pid: {type: integer}
        exit: {$ref: Exit}
        stdout: {type: string, description: Bytes that are not UTF-8 become U+FFFD}
        stderr: {type: string}
        truncated: {type: boolean, description: Output past 16 MiB was left out}
        notices: {$ref: Notices}
    Process:
      type: object
      required: [pid, argv, pty, started_at]
      properties:
        pid: {type: integer}
        argv: {$ref: Texts}
        cwd: {type: string}
        user: {type: string}
        tag: {type: string}
        pty: {type: boolean}
        started_at: {$ref: Time}
        exit: {$ref: Exit}
    OutputStream:
      type: string
      format: binary
      description: >-
        Records, each of a byte for its kind, a big-endian 32-bit length, and that many bytes. Kind
        1 is standard output or a terminal's, 2 is standard error, and 3 is an `OutputEvent`.
    OutputEvent:
      description: >-
        The first has `offset`, and for a command `pid`. For a program it has `sandbox` instead. The
        last has `exit`, `running` or `error`.
      type: object
      properties:
        sandbox: {type: string}
        pid: {type: integer}
        offset: {$ref: Count, description: It counts the bytes of both outputs}
        gap: {$ref: Count, description: So many bytes are no longer kept}
        exit: {$ref: Exit}
        notices: {$ref: Notices}
        running:
          description: Without `follow`, the command goes on. For a service, whether it may write more
          type: boolean
        error: {$ref: Error}

paths:
  /v1/sandboxes/{sandbox}/exec:
    post:
      operationId: runCommand
      summary: Run a command to its end
      requestBody: {required: true, schema: {$ref: AwaitedCommand}}
      responses:
        200:
          description: The result, or the output as it comes if `Accept` names the stream
          content:
            application/json: {schema: {$ref: CommandResult}}
            application/vnd.hutch.stream: {schema: {$ref: OutputStream}}

  /v1/sandboxes/{sandbox}/processes:
    post:
      operationId: startProcess
      summary: Start a command in the background
      requestBody: {required: true, schema: {$ref: Command}}
      responses:
        201:
          description: It has started
          schema: {type: object, required: [pid], properties: {pid: {type: integer}}}
    get:
      operationId: listProcesses
      summary: List the commands that were started
      responses:
        200: {description: The commands, schema: {type: array, items: {$ref: Process}}}

  /v1/sandboxes/{sandbox}/processes/{pid}/output:
    get:
      operationId: readOutput
      summary: Read a command's output
      description: The guest keeps the last 2 MiB.
      parameters:
        - name: offset
          description: Where to begin
          schema: {$ref: Count}
        - {name: follow, description: Go on until the command ends, schema: {type: boolean}}
      responses:
        200:
          description: The output
          content:
            application/vnd.hutch.stream: {schema: {$ref: OutputStream}}

  /v1/sandboxes/{sandbox}/processes/{pid}/input:
    post:
      operationId: sendInput
      summary: Write to a command's input
      parameters:
        - {name: close, description: Close the input afterwards, schema: {type: boolean}}
      requestBody:
        content:
          application/octet-stream: {schema: {$ref: Bytes}}
      responses:
        204: {description: It is written}

  /v1/sandboxes/{sandbox}/processes/{pid}/signal:
    post:
      operationId: signalProcess
      summary: Send a signal to a command
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [signal]
          properties:
            signal: {type: integer, minimum: 1, maximum: 64, description: 9 ends every descendant}
      responses:
        204: {description: It is sent}

  /v1/sandboxes/{sandbox}/processes/{pid}/resize:
    post:
      operationId: resizeTerminal
      summary: Resize a command's terminal
      requestBody: {required: true, schema: {$ref: TerminalSize}}
      responses:
        204: {description: It has the new size}
