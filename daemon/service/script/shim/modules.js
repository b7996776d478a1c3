// What the user's code can import: workerd's built-in modules, and its bundle's Wasm.
import { adaptReadline } from "./readline.js";
import { adaptFilePromises, adaptFiles } from "./stdio.js";

const { process } = globalThis;

/** The shim changes these objects, and their modules' named exports do not follow. */
const CHANGED = /^(node:)?(process|(fs|readline)(\/promises)?)$/;

/** Each runs when its module is first asked for. @type {Map<string, (module: any) => void>} */
const adapters = new Map([
  ["node:fs", adaptFiles],
  ["node:fs/promises", adaptFilePromises],
  ["node:readline", adaptReadline],
  ["node:readline/promises", adaptReadline],
]);

/** The present bundle's, by their specifiers. @type {Map<string, WebAssembly.Module>} */
const wasm = new Map();

/** @param {Record<string, Uint8Array<ArrayBuffer>>} [files] */
export function compileWasm(files = {}) {
  wasm.clear();
  for (const [specifier, bytes] of Object.entries(files)) {
    wasm.set(specifier, new WebAssembly.Module(bytes));
    // V8 has its own copy now.
    bytes.buffer.transfer(0);
  }
  return [...wasm.values()];
}

/** For the modules that hutchd serves in place of Wasm. @param {string} url */
export function wasmAt(url) {
  const base = import.meta.url;
  return [...wasm].find(([specifier]) => new URL(specifier, base).href === url)?.[1];
}

/**
 * Packages write "buffer/" for npm's polyfill, which the built-in module replaces in a bundle.
 * @param {string} specifier
 */
const builtInName = (specifier) =>
  specifier.includes(":") ? specifier : `node:${specifier.replace(/\/$/, "")}`;

/** @type {(name: string, module: any) => void} */
function adapt(name, module) {
  adapters.get(name)?.(module);
  adapters.delete(name);
  // That member is a namespace, which cannot be changed.
  if (module.promises) module.promises = require(`${name}/promises`);
}

/** @type {(specifier: string) => any} */
export function require(specifier) {
  const name = builtInName(specifier);
  const module = wasm.get(specifier) ?? process.getBuiltinModule(name);
  if (adapters.has(name)) adapt(name, module);
  if (module) return module;

  const message = `Cannot find module '${specifier}': it is neither built in nor bundled`;
  throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
}

/** @type {(specifier: string) => Promise<Record<string, unknown>>} */
async function namespaceOf(specifier) {
  const module = require(specifier);
  if (wasm.has(specifier) || CHANGED.test(specifier)) return { ...module, default: module };
  return import(builtInName(specifier));
}

/**
 * For import() of a string.
 * @type {(specifier: string, options?: ImportCallOptions) => Promise<unknown>}
 */
export const importModule = (specifier, options) =>
  CHANGED.test(specifier) ? namespaceOf(specifier) : import(specifier, options);

/**
 * The exports NAMES, where "*" is all.
 * @type {(specifier: string, names: string[]) => Promise<unknown[]>}
 */
export async function load(specifier, names) {
  const namespace = await namespaceOf(specifier);
  return names.map((name) => {
    if (name === "*") return namespace;
    if (name in namespace) return namespace[name];
    throw new SyntaxError(`The module '${specifier}' does not provide an export named '${name}'`);
  });
}
