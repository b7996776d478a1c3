tag:
  name: interpreter
  description: Cells of code, and the contexts that keep their state. The template must have an interpreter, or be `isolate`
errors: [404, 409, 410, 422, 501, 502, 503, 504, 507]

paths:
  /v1/sandboxes/{sandbox}/code:
    post:
      operationId: runCode
      summary: Run a cell
      description: Closing the connection interrupts it.
      requestBody:
        required: true
        schema:
          type: object
          additionalProperties: false
          required: [code]
          properties:
            code: {type: string}
            language: {$ref: Text, description: Run it in that language's default context}
            context: {$ref: Text, description: Or in the context with this id}
            env: {$ref: Variables}
            timeout_ms: {$ref: Timeout}
      responses:
        200:
          description: Events, up to `done` or an error
          content:
            application/x-ndjson: {schema: {$ref: CellEvent}}

  /v1/sandboxes/{sandbox}/contexts:
    post:
      operationId: createContext
      summary: Create a context
      requestBody:
        schema:
          type: object
          additionalProperties: false
          properties:
            language: {$ref: Text, description: "The default is `python`, and in an isolate `javascript`"}
            cwd: {$ref: Text}
      responses:
        201: {description: The context, schema: {$ref: Context}}
    get:
      operationId: listContexts
      summary: List contexts
      responses:
        200: {description: Oldest first, schema: {type: array, items: {$ref: Context}}}

  /v1/sandboxes/{sandbox}/contexts/{context}:
    delete:
      operationId: removeContext
      summary: Remove a context
      responses:
        204: {description: It is gone}

  /v1/sandboxes/{sandbox}/contexts/{context}/restart:
    post:
      operationId: restartContext
      summary: Restart a context, which loses its state
      responses:
        204: {description: It has restarted}

components:
  parameters:
    context: {name: context, in: path, required: true, description: Its id, schema: {$ref: Text}}

  schemas:
    Context:
      type: object
      required: [id, language, cwd]
      properties:
        id: {type: string}
        language: {type: string}
        cwd: {type: string}
    CellEvent:
      oneOf:
        - $ref: CellOutput
        - $ref: CellResult
        - $ref: CellException
        - $ref: CellDone
        - $ref: StreamError
    CellOutput:
      type: object
      required: [type, text]
      properties:
        type: {type: string, enum: [stdout, stderr]}
        text: {type: string}
    CellResult:
      description: A value, in every format that applies
      type: object
      required: [type, main]
      properties:
        type: {type: string, const: result}
        main: {type: boolean, description: It is the cell's last value}
        text: {type: string}
        html: {type: string}
        markdown: {type: string}
        latex: {type: string}
        svg: {type: string}
        png: {type: string, contentEncoding: base64}
        jpeg: {type: string, contentEncoding: base64}
        pdf: {type: string, contentEncoding: base64}
        javascript: {type: string}
        json: {description: Any JSON value}
        data: {type: object, description: A table's values by column}
        chart: {type: object, description: "A figure's `type`, `title` and `elements`"}
        extra: {type: object, description: Other formats by their media types}
    CellException:
      type: object
      required: [type, name, value, traceback]
      properties:
        type: {type: string, const: exception}
        name: {type: string}
        value: {type: string}
        traceback: {type: string}
    CellDone:
      type: object
      required: [type, outcome]
      properties:
        type: {type: string, const: done}
        outcome: {type: string, description: "`ok`, `exception`, `timeout` or `died`"}
        execution_count: {type: integer, description: Absent if the cell did not run}
        notices: {$ref: Notices}
