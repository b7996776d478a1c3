// env.WORKSPACE and env.SANDBOXES. This runs in the isolate, beside the tenant's code, so it checks
// nothing: front/api/bindings.c does.

/** @typedef {{fetch: (url: string, init?: RequestInit) => Promise<Response>}} Host */
/** @typedef {Record<string, any>} Json */
/** @typedef {{query?: Json, json?: Json, body?: BodyInit, accept?: string}} Input */

const OUTPUT_STREAM = "application/vnd.hutch.stream";
const RECORD_HEAD = 5;
const RECORD_EVENT = 3;

/** An error of hutch's, with the `code` that the API gives it. */
class HutchError extends Error {
  /** @param {Json} failure */
  constructor({ code, message }) {
    super(message);
    this.name = "HutchError";
    this.code = code;
  }
}

/**
 * @param {Host} host
 * @param {string} method
 * @param {string} route
 * @param {Input} [input]
 */
async function send(host, method, route, { query = {}, json, body, accept = "*/*" } = {}) {
  const search = Object.entries(query)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const response = await host.fetch(`http://hutch${route}?${search.join("&")}`, {
    method,
    headers: { accept },
    body: json ? JSON.stringify(json) : body,
  });
  if (!response.ok) throw new HutchError(await response.json());
  return response;
}

/** @type {(...request: Parameters<typeof send>) => Promise<any>} */
async function ask(...request) {
  const response = await send(...request);
  return response.status === 204 ? undefined : response.json();
}

/** @type {<T>(result: Promise<T>, code: string) => Promise<T | null>} */
const nullIf = (result, code) =>
  result.catch((error) => (error.code === code ? null : Promise.reject(error)));

/** Only the body goes on, so that a worker can return the result as it is.
 * @type {(host: Host, route: string, query: Json) => Promise<Response | null>} */
async function download(host, route, query) {
  const response = await nullIf(send(host, "GET", route, { query }), "not_found");
  return response && new Response(response.body);
}

/** fetch() would turn any other object into the text "[object Object]".
 * @type {(body: unknown) => BodyInit} */
function contents(body) {
  if (body instanceof Response || body instanceof Request) return body.body ?? "";
  if (typeof body === "string" || ArrayBuffer.isView(body)) return /** @type {BodyInit} */ (body);
  if (body instanceof ArrayBuffer || body instanceof Blob || body instanceof ReadableStream)
    return body;
  throw new TypeError("a file's contents must be a string, bytes, a Blob, a stream or a Response");
}

class Workspace {
  #host;
  /** @type {Json[] | undefined} */
  #mounts;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  /** A path beneath a workspace's place is in that one, and any other is in the first.
   * @param {string} path */
  async #locate(path) {
    if (typeof path !== "string") throw new TypeError("a path must be a string");
    /** @type {Json[]} */
    const mounts = (this.#mounts ??= await ask(this.#host, "GET", "/workspaces"));
    const index = mounts.findIndex((mount) => `${path}/`.startsWith(`${mount.path}/`));
    const rest = index < 0 ? path : path.slice(mounts[index].path.length);
    return { route: `/workspaces/${Math.max(index, 0)}`, query: { path: rest || "/" } };
  }

  /** @param {string} path */
  async read(path) {
    const { route, query } = await this.#locate(path);
    return download(this.#host, `${route}/file`, query);
  }

  /**
   * @param {string} path
   * @param {unknown} body
   */
  async write(path, body) {
    const { route, query } = await this.#locate(path);
    return ask(this.#host, "PUT", `${route}/file`, { query, body: contents(body) });
  }

  /** @type {(path?: string, options?: {depth?: number}) => Promise<Json[]>} */
  async list(path = "", { depth } = {}) {
    const { route, query } = await this.#locate(path);
    return ask(this.#host, "GET", `${route}/directory`, { query: { ...query, depth } });
  }

  /** @param {string} path */
  async remove(path) {
    const { route, query } = await this.#locate(path);
    return ask(this.#host, "DELETE", `${route}/file`, { query });
  }
}

/** @type {(command: string | string[], options: Json) => Json} */
const execution = (command, options) => ({
  ...options,
  argv: typeof command === "string" ? ["sh", "-c", command] : command,
  on_disconnect: "kill",
});

/** Turns the records of an output stream into the output's bytes.
 * @param {(exit: Json) => void} onExit */
function outputDecoder(onExit) {
  let pending = new Uint8Array();
  /** @type {(record: Uint8Array, out: TransformStreamDefaultController) => void} */
  const deliver = (record, out) => {
    const data = record.slice(RECORD_HEAD);
    if (record[0] !== RECORD_EVENT) return out.enqueue(data);
    const event = JSON.parse(new TextDecoder().decode(data));
    if (event.error) throw new HutchError(event.error);
    if (event.exit) onExit(event.exit);
  };
  return new TransformStream({
    transform(chunk, out) {
      const joined = new Uint8Array(pending.length + chunk.length);
      joined.set(pending);
      joined.set(chunk, pending.length);
      for (pending = joined; pending.length >= RECORD_HEAD; ) {
        const end = RECORD_HEAD + new DataView(pending.buffer, pending.byteOffset).getUint32(1);
        if (pending.length < end) break;
        deliver(pending.subarray(0, end), out);
        pending = pending.subarray(end);
      }
    },
  });
}

/** @param {Json[]} events */
function cellResult(events) {
  /** @param {string} type */
  const all = (type) => events.filter((event) => event.type === type);
  /** @param {string} type */
  const text = (type) =>
    all(type)
      .map((event) => event.text)
      .join("");
  const failure = events.find((event) => event.error);
  if (failure) throw new HutchError(failure.error);
  return {
    text: all("result").find((result) => result.main)?.text,
    results: all("result"),
    stdout: text("stdout"),
    stderr: text("stderr"),
    exception: all("exception")[0],
    outcome: all("done")[0].outcome,
  };
}

class Sandbox {
  #host;
  #route;

  /**
   * @param {Host} host
   * @param {Json} description
   */
  constructor(host, { id }) {
    /** @type {string} */
    this.id = id;
    this.#host = host;
    this.#route = `/sandboxes/${id}`;
  }

  /** @type {(action: string, json?: Json) => Promise<any>} */
  #post = (action, json) => ask(this.#host, "POST", `${this.#route}/${action}`, { json });

  /** @param {string | string[]} command */
  exec(command, options = {}) {
    return this.#post("exec", execution(command, options));
  }

  /** @param {string | string[]} command */
  async stream(command, options = {}) {
    const input = { json: execution(command, options), accept: OUTPUT_STREAM };
    const response = await send(this.#host, "POST", `${this.#route}/exec`, input);
    /** @type {{output?: ReadableStream, exit?: Json}} */
    const running = {};
    running.output = response.body?.pipeThrough(outputDecoder((exit) => (running.exit = exit)));
    return running;
  }

  /** @param {string} code */
  async runCode(code, options = {}) {
    const input = { json: { ...options, code } };
    const lines = await (await send(this.#host, "POST", `${this.#route}/code`, input)).text();
    return cellResult(lines.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : [])));
  }

  /** @param {string} path */
  read(path, options = {}) {
    return download(this.#host, `${this.#route}/file`, { ...options, path });
  }

  /**
   * @param {string} path
   * @param {unknown} body
   */
  async write(path, body, options = {}) {
    const input = { query: { ...options, path }, body: contents(body) };
    return ask(this.#host, "PUT", `${this.#route}/file`, input);
  }

  list(path = ".", options = {}) {
    return ask(this.#host, "GET", `${this.#route}/directory`, { query: { ...options, path } });
  }

  inspect() {
    return ask(this.#host, "GET", this.#route);
  }

  /** @param {number} milliseconds */
  setTimeout(milliseconds) {
    return this.#post("timeout", { timeout_ms: milliseconds });
  }

  pause() {
    return this.#post("pause");
  }

  resume(options = {}) {
    return this.#post("resume", options);
  }

  async fork(count = 1, options = {}) {
    /** @type {Json[]} */
    const forks = await this.#post("fork", { ...options, count });
    return forks.map((fork) => new Sandbox(this.#host, fork));
  }

  keep() {
    return this.#post("keep");
  }

  remove() {
    return ask(this.#host, "DELETE", this.#route);
  }

  [Symbol.asyncDispose]() {
    return this.remove();
  }
}

class Sandboxes {
  #host;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  async create(options = {}) {
    return new Sandbox(this.#host, await ask(this.#host, "POST", "/sandboxes", { json: options }));
  }

  /** @param {string} reference */
  async get(reference) {
    const lookup = ask(this.#host, "GET", `/sandboxes/${encodeURIComponent(reference)}`);
    const found = await nullIf(lookup, "sandbox_not_found");
    return found?.id && found.state !== "ended" ? new Sandbox(this.#host, found) : null;
  }

  async list() {
    /** @type {Json[]} */
    const found = await ask(this.#host, "GET", "/sandboxes");
    return found.map((description) => new Sandbox(this.#host, description));
  }
}

/** @param {Host} host */
export function createBindings(host) {
  return { WORKSPACE: new Workspace(host), SANDBOXES: new Sandboxes(host) };
}
