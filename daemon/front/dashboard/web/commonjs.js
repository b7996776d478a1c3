// Runs CommonJS modules that hutchd has wrapped in functions. See daemon/front/dashboard/xterm.h.

/** @typedef {(exports: object, require: (name: string) => unknown, module: object) => void} Body */

/**
 * @param {Record<string, Body>} bodies by their absolute paths
 * @returns {(path: string) => any} what the module at that path exports
 */
export function requireFrom(bodies) {
  /** @type {Record<string, {exports: object}>} */
  const modules = {};

  return function require(path) {
    if (!modules[path]) {
      const module = (modules[path] = { exports: {} });
      const resolve = (/** @type {string} */ name) => new URL(name, `file://${path}`).pathname;

      bodies[path](module.exports, (name) => require(resolve(name)), module);
    }
    return modules[path].exports;
  };
}
