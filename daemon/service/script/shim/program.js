// Evaluates rewritten code with the variables of CommonJS.
import { hooks } from "./globals.js";
import { require } from "./modules.js";
import { compile } from "./stacks.js";

/**
 * Returns the default export, or else `module.exports`.
 * @type {(rewrite: import("./rewrite.js").Rewrite, bundle: import("./main.js").Bundle) =>
 *   Promise<unknown>}
 */
export async function evaluateProgram(rewrite, { entry, map }) {
  const filename = `/${entry}`;
  const dirname = filename.slice(0, filename.lastIndexOf("/")) || "/";
  const module = { exports: {}, filename };
  const ownRequire = Object.assign(require.bind(undefined), { main: module });
  const wrapper = compile(rewrite, entry, map);
  hooks.meta = { url: `file://${encodeURI(filename)}`, filename, dirname, main: true };

  const body = wrapper.call(module.exports, module.exports, ownRequire, module, filename, dirname);
  return (await body()) ?? module.exports;
}
