// Calls a fetch handler, in any of the three forms that Cloudflare's Workers have.
import { fetchListeners } from "./globals.js";

/** @typedef {(request: Request, env: any, context: ExecutionContext) => unknown} Handler */

const { Event, Response } = globalThis;

/** @type {Handler} */
function dispatch(request, _env, context) {
  let response;
  const event = Object.assign(new Event("fetch"), {
    request,
    sandbox: context.sandbox,
    respondWith: (/** @type {unknown} */ answer) => void (response ??= answer),
    waitUntil: context.waitUntil.bind(context),
    passThroughOnException() {},
  });
  for (const listener of fetchListeners) {
    if (typeof listener === "function") listener(event);
    else listener.handleEvent(event);
    if (response) break;
  }
  return response;
}

/** For a module's default export. @type {(exported: any) => Handler | undefined} */
export function findHandler(exported) {
  if (typeof exported === "function" && typeof exported.prototype?.fetch === "function") {
    return (request, env, context) => new exported(context, env).fetch(request);
  }
  if (typeof exported?.fetch === "function") {
    return (request, env, context) => exported.fetch(request, env, context);
  }
  // That is how TypeScript and Babel write a default export in CommonJS.
  if (exported?.__esModule && exported.default) return findHandler(exported.default);
  return fetchListeners.length > 0 ? dispatch : undefined;
}

/** @type {(handler: Handler, ...values: Parameters<Handler>) => Promise<Response>} */
export async function callHandler(handler, request, env, context) {
  const response = await handler(request, env, context);
  if (response instanceof Response) return response;
  throw new TypeError("the fetch handler did not give a Response");
}
