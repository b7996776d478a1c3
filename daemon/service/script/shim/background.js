// Watches the promises that are given to waitUntil(). workerd tells nobody when one of them
// settles, or fails.
import { activity } from "./output.js";
import { wait } from "./timers.js";

const { process } = globalThis;

const CHECK_MS = 10;

let unsettled = 0;

/** @type {(waitUntil: Function) => (this: unknown, promise: unknown) => void} */
const watching = (waitUntil) =>
  function (promise) {
    const watched = Promise.resolve(promise).catch((error) => activity?.fail(error));
    waitUntil.call(this, watched);
    unsettled++;
    watched.finally(() => unsettled--);
  };

/** For the contexts of all requests. @param {ExecutionContext} context */
export function watchContexts(context) {
  const prototype = Object.getPrototypeOf(context);
  prototype.waitUntil = watching(prototype.waitUntil);
}

/**
 * Loads the module cloudflare:workers. Its exports cannot be changed, and it cannot be replaced, so
 * its waitUntil() is wrapped at the moment when the module binds it.
 * @returns {any}
 */
export function loadWorkersModule() {
  const { bind } = Function.prototype;
  /** @type {(this: Function, self: unknown, ...values: unknown[]) => Function} */
  Function.prototype.bind = function (self, ...values) {
    return bind.call(this.name === "waitUntil" ? watching(this) : this, self, ...values);
  };
  const module = process.getBuiltinModule("cloudflare:workers");
  Function.prototype.bind = bind;
  return module;
}

/** workerd would cancel a request that only waits for the promises of others. */
export async function awaitBackground() {
  while (unsettled > 0) await new Promise((wake) => wait(() => wake(undefined), CHECK_MS));
  return {};
}
