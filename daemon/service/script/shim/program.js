// Evaluates rewritten code with the variables of CommonJS.
import { hooks } from "./globals.js";
import { require } from "./modules.js";
import { compile } from "./stacks.js";

/**
 * Returns the default export, or else `module.exports` if the code has used that.
 * @type {(rewrite: import("./rewrite.js").Rewrite, bundle: import("./main.js").Bundle) =>
 *   Promise<unknown>}
 */
export async function evaluateProgram(rewrite, { entry, map }) {
  const filename = `/${entry}`;
  const dirname = filename.slice(0, filename.lastIndexOf("/")) || "/";
  const exports = {};
  const module = { exports, filename };
  const ownRequire = Object.assign(require.bind(undefined), { main: module });
  const wrapper = compile(rewrite, entry, map);
  hooks.meta = { url: `file://${encodeURI(filename)}`, filename, dirname, main: true };

  const body = wrapper.call(exports, exports, ownRequire, module, filename, dirname);
  const exported = (await body()) ?? module.exports;

  // Resolving a promise with an object looks up its `then`, which the code could observe.
  return exported === exports && Reflect.ownKeys(exports).length === 0 ? undefined : exported;
}
