// The few changes that the shim makes to workerd's globals, before any of the user's code runs.
import { installConsole } from "./console.js";
import { importModule, load, require } from "./modules.js";
import { activity } from "./output.js";
import { HOOKS } from "./rewrite.js";
import { prepareStackTrace, takeProbe } from "./stacks.js";
import { installInput } from "./stdio.js";
import { installTimers } from "./timers.js";

const { process, queueMicrotask } = globalThis;
const fetch = globalThis.fetch.bind(globalThis);
const listen = globalThis.addEventListener.bind(globalThis);

/** Stops the running code, and cancels the timers and the I/O of the request that it runs in. */
export const abortRequest = /** @type {() => never} */ (process.exit.bind(process, 0));

/** What rewritten code uses. */
export const hooks = { import: importModule, load, meta: {} };

/** Those of addEventListener("fetch"), which workerd ignores in a module. @type {any[]} */
export const fetchListeners = [];

/** hutchd answers a request that it refuses, or cannot make, with a header that says why. */
const replacements = {
  /** @type {(input: RequestInfo | URL, ...rest: [RequestInit?]) => Promise<Response>} */
  async fetch(input, ...rest) {
    const response = await fetch(input, ...rest);
    const cause = response.status >= 400 && response.headers.get("Hutch-Error");
    if (!cause) return response;
    await response.body?.cancel();
    throw new TypeError(`fetch failed: ${cause}`, { cause: new Error(cause) });
  },

  /** @type {(type: string, listener: any, ...rest: any[]) => void} */
  addEventListener(type, listener, ...rest) {
    if (type === "fetch") fetchListeners.push(listener);
    else listen(type, listener, ...rest);
    activity?.noteListener?.(type, listener, ...rest);
  },

  require,
};

/** V8 would compile on another thread, and workerd then cancels the request as one that hangs. */
function compileWasmAtOnce() {
  const { Module, instantiate } = WebAssembly;
  Object.assign(WebAssembly, {
    /** @param {BufferSource} bytes */
    compile: async (bytes) => new Module(bytes),

    /** @type {(source: any, imports?: WebAssembly.Imports) => Promise<unknown>} */
    async instantiate(source, imports) {
      if (source instanceof Module) return instantiate(source, imports);
      const module = new Module(source);
      return { module, instance: await instantiate(module, imports) };
    },
  });
}

/** @param {unknown} error */
export function reportUncaught(error) {
  try {
    if (!process.emit("uncaughtException", /** @type {Error} */ (error))) activity?.fail(error);
  } catch (another) {
    activity?.fail(another);
  }
}

/** These listeners come first, and so wait to see whether one of the user's handles the event. */
function listenForErrors() {
  // With this listener, workerd would pass rejections on to `process` a second time.
  process.removeAllListeners("newListener");
  listen("error", (event) => {
    if (takeProbe(event)) return;
    queueMicrotask(() => event.defaultPrevented || reportUncaught(event.error));
  });
  listen("unhandledrejection", (event) => {
    if (process.listenerCount("unhandledRejection") > 0) {
      queueMicrotask(() => process.emit("unhandledRejection", event.reason, event.promise));
      return;
    }
    // In workerd this event cannot be cancelled.
    let isHandled = false;
    event.preventDefault = () => void (isHandled = true);
    queueMicrotask(() => isHandled || reportUncaught(event.reason));
  });
}

/** @type {(code?: number | string | null) => never} */
function exit(code) {
  activity?.exit(code);
  return abortRequest();
}

export function installGlobals() {
  installConsole();
  installInput();
  installTimers();
  compileWasmAtOnce();
  listenForErrors();
  Object.assign(globalThis, replacements);
  Object.defineProperty(globalThis, HOOKS, { value: hooks });
  Error.prepareStackTrace = prepareStackTrace;
  // The frames that are left out count too.
  Error.stackTraceLimit = 20;
  process.exit = exit;
}
