// The shim's entry points, which engine.capnp names. ../README.md has the protocol.
import { awaitBackground } from "./background.js";
import { Cell, ContextObject } from "./cell.js";
import { addContext, contexts, findContext, noteBuiltInGlobals } from "./contexts.js";
import { env } from "./environment.js";
import { installGlobals } from "./globals.js";
import { activity, send } from "./output.js";
import { Refusal } from "./refusal.js";
import { Run } from "./run.js";
import { Script, scripts } from "./script.js";
import { loadWorker, serve } from "./worker.js";

/**
 * @typedef {object} Bundle
 * @property {string} entry
 * @property {string} [code]
 * @property {string} [map]
 * @property {Record<string, Uint8Array<ArrayBuffer>>} [wasm]
 *
 * @typedef {object} Message a control request. Each operation has only some of the members
 * @property {string} op
 * @property {number} run
 * @property {Record<string, string>} env
 * @property {Record<string, string>} own_env
 * @property {Bundle} bundle
 * @property {string[]} args
 * @property {string} [stdin] in base64
 * @property {string} code
 * @property {string} [map]
 * @property {string} [syntax_error]
 * @property {string} language
 * @property {string} context
 * @property {string} [cwd]
 */

const { Response } = globalThis;

/**
 * Reads into the final buffers, since a large Wasm module must not be in memory many times.
 * @type {(reader: ReadableStreamBYOBReader, length: number) => Promise<Uint8Array<ArrayBuffer>>}
 */
async function readBytes(reader, length) {
  if (length === 0) return new Uint8Array();
  return (await reader.readAtLeast(length, new Uint8Array(length))).value;
}

/** @type {(request: Request) => Promise<Message>} */
async function readMessage(request) {
  const length = Number(request.headers.get("Message-Length"));
  if (!length || !request.body) return request.json();

  const reader = request.body.getReader({ mode: "byob" });
  const message = await new Response(await readBytes(reader, length)).json();
  const { wasm } = message.bundle;
  for (const specifier in wasm) wasm[specifier] = await readBytes(reader, wasm[specifier]);
  return message;
}

/**
 * hutchd interrupts a run by closing its connection.
 * @type {(run: Script | Cell, signal: AbortSignal) => Promise<object>}
 */
async function start(run, signal) {
  signal.throwIfAborted();
  // hutchd has given that one up, though its signal may be still to come.
  if (activity instanceof Run) activity.interrupt();
  signal.addEventListener("abort", () => run.interrupt());
  await run.start();
  return {};
}

/** @type {(id: string, reason: string) => object} */
function restart(id, reason) {
  const context = findContext(id);
  if (activity instanceof Cell && activity.context === context) activity.die(reason);
  context.restart();
  return {};
}

/**
 * @type {Record<string, (message: Message, request: Request, context: ExecutionContext) =>
 *   unknown>}
 */
const operations = {
  script: (message, { signal }) => start(new Script(message), signal),
  cell: (message, { signal }) => start(new Cell(message), signal),
  load: (message, _request, context) => loadWorker(message, context),
  settle: awaitBackground,
  list: () => ({ contexts: [...contexts.values()].map((context) => context.describe()) }),
  create: ({ context, language, cwd }) => addContext(context, language, cwd).describe(),
  restart: ({ context }) => restart(context, "its context was restarted"),
  tidy() {
    findContext("javascript").restart();
    Reflect.get(globalThis, "__hutchCollect")({ type: "major", flavor: "last-resort" });
    return {};
  },
  remove({ context }) {
    restart(context, "its context was removed");
    contexts.delete(context);
    return {};
  },
};

export const control = {
  /** @type {(request: Request, env: unknown, context: ExecutionContext) => Promise<Response>} */
  async fetch(request, _env, context) {
    const message = await readMessage(request);
    try {
      return Response.json(await operations[message.op](message, request, context));
    } catch (cause) {
      const code = cause instanceof Refusal ? cause.code : "guest_failed";
      const error = { code, message: String(Object(cause).message).toWellFormed() };
      if (message.run) send({ run: message.run, type: "end", error });
      return Response.json({ error });
    }
  },
};

export { ContextObject, scripts };
export default { fetch: serve };

installGlobals();
Object.assign(globalThis, { env });
noteBuiltInGlobals();
addContext("javascript", "javascript");
