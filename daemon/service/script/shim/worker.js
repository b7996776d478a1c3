// Serves a bundle's fetch handler. An ES module is a real one here, which workerd asks hutchd for.
import { inspect } from "node:util";
import { watchContexts } from "./background.js";
import { env, setVariables } from "./environment.js";
import { fetchListeners } from "./globals.js";
import { callHandler, findHandler } from "./handler.js";
import { compileWasm } from "./modules.js";
import { sendText, setActivity } from "./output.js";
import { evaluateProgram } from "./program.js";
import { Refusal } from "./refusal.js";
import { rewriteScript } from "./rewrite.js";
import { addSource, withPlace } from "./stacks.js";

const { Request, Response, TextDecoder } = globalThis;

/** modules.c knows this name too. */
const MODULE_URL = new URL("bundle.js", import.meta.url).href;
const MAX_REASON_LENGTH = 4000;

/** @type {import("./handler.js").Handler | undefined} */
let handler;

/** @type {import("./output.js").Activity} */
export const worker = {
  print(level, data) {
    const text = typeof data === "string" ? data : new TextDecoder().decode(data);
    sendText({ type: "log", level }, text.endsWith("\n") ? text.slice(0, -1) : text);
  },
  fail: (error) => worker.print("error", `Uncaught ${inspect(error)}`),
  exit: (code) => worker.print("error", `process.exit(${code ?? ""}) cancelled a request`),
};

/** For classic.js. @type {() => Promise<unknown>} */
export let evaluateClassic;

/**
 * The URL of the module whose default export is the worker's. Code without imports and exports is
 * CommonJS, or a service worker.
 * @param {import("./main.js").Bundle} bundle
 */
function prepareModule(bundle) {
  if (bundle.code === undefined || bundle.entry.endsWith(".mjs")) return MODULE_URL;

  const rewrite = rewriteScript(bundle.code, false);
  const { statements } = rewrite.outline;
  if (statements.some(({ kind, exportAt }) => kind === "import" || exportAt !== undefined))
    return MODULE_URL;
  evaluateClassic = () => evaluateProgram(rewrite, bundle);
  return "./classic.js";
}

/** @type {(message: import("./main.js").Message, context: ExecutionContext) => Promise<object>} */
export async function loadWorker({ bundle, env: variables }, context) {
  setActivity(worker);
  setVariables(variables);
  watchContexts(context);
  addSource(MODULE_URL, bundle.entry, bundle.map);
  try {
    compileWasm(bundle.wasm);
    handler = findHandler((await import(prepareModule(bundle))).default);
  } catch (error) {
    throw new Refusal("invalid", inspect(withPlace(error)).slice(0, MAX_REASON_LENGTH));
  }
  // A worker that listens for events gets no `env`, and finds its members among the globals.
  if (fetchListeners.length > 0) Object.assign(globalThis, env);
  if (handler) return {};
  throw new Refusal(
    "invalid",
    `${bundle.entry} has no fetch handler: it needs \`export default { fetch(request) {...} }\``,
  );
}

/**
 * Moves the header that names the sandbox which asks to `context.sandbox`.
 * @type {(request: Request, context: ExecutionContext) => Request}
 */
function identify(request, context) {
  const sandbox = request.headers.get("Hutch-Sandbox");
  if (sandbox === null) return request;

  const copy = new Request(request);
  copy.headers.delete("Hutch-Sandbox");
  context.sandbox = JSON.parse(decodeURIComponent(sandbox));
  return copy;
}

/** @type {(request: Request, env: unknown, context: ExecutionContext) => Promise<Response>} */
export async function serve(request, _env, context) {
  try {
    if (handler) return await callHandler(handler, identify(request, context), env, context);
  } catch (error) {
    worker.fail(error);
  }
  const headers = { "Hutch-Handler-Failed": "1" };
  return new Response("The worker failed. Its log says why.\n", { status: 500, headers });
}
