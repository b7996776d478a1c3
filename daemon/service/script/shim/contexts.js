// Cells' contexts. An isolate has one global object, so they take turns: a context's variables are
// put there before its cell runs, and those of the one before are put away.
import { abortRequest } from "./globals.js";
import { Refusal } from "./refusal.js";
import { DIRECTORY, openInbox } from "./run.js";

const { process } = globalThis;

/** workerd's and the shim's globals. @type {Set<string>} */
let builtIn = new Set();

/**
 * What they were, for those that the present context has declared.
 * @type {Map<string, PropertyDescriptor>}
 */
const hidden = new Map();

/** @type {Context | undefined} */
let present;
let lastKey = 0;

export function noteBuiltInGlobals() {
  builtIn = new Set(Object.keys(globalThis));
}

/** @param {string} name */
function isBuiltIn(name) {
  const property = Object.getOwnPropertyDescriptor(globalThis, name);
  return property !== undefined && (builtIn.has(name) || !property.enumerable);
}

/** @type {(name: string, property: PropertyDescriptor) => void} */
function defineGlobal(name, property) {
  const before = Object.getOwnPropertyDescriptor(globalThis, name);
  if (before && isBuiltIn(name) && !hidden.has(name)) hidden.set(name, before);
  Reflect.defineProperty(globalThis, name, property);
}

/**
 * Makes each name a global that can be assigned to, also one such as `crypto`.
 * @param {string[]} names
 */
function declareGlobals(names) {
  for (const name of names) {
    const value = Reflect.get(globalThis, name);
    defineGlobal(name, { value, writable: true, enumerable: true, configurable: true });
  }
}

/** Once a cell has compiled. @param {string[]} names */
export function declareVariables(names) {
  declareGlobals(names.filter((name) => !isBuiltIn(name)));
}

/** Takes away the globals that the user's code has made. */
export function leaveContext() {
  for (const name of Object.keys(globalThis)) {
    if (builtIn.has(name) && !hidden.has(name)) continue;
    present?.variables.set(name, Object.getOwnPropertyDescriptor(globalThis, name) ?? {});
    Reflect.deleteProperty(globalThis, name);
  }
  for (const [name, property] of hidden) Reflect.defineProperty(globalThis, name, property);
  hidden.clear();
  present = undefined;
}

export class Context {
  count = 0;
  /** While another is present. @type {Map<string, PropertyDescriptor>} */
  variables = new Map();
  /**
   * Its variables that have a built-in global's name. Node's modules use those globals, and so
   * would break after `const crypto = require("crypto")`.
   * @type {Record<string, unknown>}
   */
  shadows = Object.create(null);
  /** Names the Durable Object that holds its timers and I/O from one cell to the next. */
  key = String(++lastKey);
  /** That object's inbox. @type {((action: () => void) => void) | undefined} */
  #inbox;

  /** @param {string} id @param {string} language @param {string} cwd */
  constructor(id, language, cwd) {
    this.id = id;
    this.language = language;
    this.cwd = cwd;
  }

  enter() {
    if (present === this) return;
    leaveContext();
    for (const [name, property] of this.variables) defineGlobal(name, property);
    this.variables.clear();
    present = this;
  }

  /** Before a cell is compiled. @type {(functions: string[], variables: string[]) => void} */
  prepare(functions, variables) {
    for (const name of functions) delete this.shadows[name];
    declareGlobals(functions);
    for (const name of variables.filter(isBuiltIn))
      if (!(name in this.shadows)) this.shadows[name] = Reflect.get(globalThis, name);
  }

  /** The scope that CODE needs, if any. One slows every use of a variable. @param {string} code */
  scopeFor(code) {
    return Object.keys(this.shadows).some((name) => code.includes(name)) ? this.shadows : undefined;
  }

  /** In its Durable Object. */
  attach() {
    if (this.#inbox) return;
    this.#inbox = openInbox();
    if (this.cwd !== DIRECTORY)
      process.getBuiltinModule("node:fs").mkdirSync(this.cwd, { recursive: true });
    process.chdir(this.cwd);
  }

  /** Cancels its timers and I/O. */
  cancel() {
    this.#inbox?.(abortRequest);
    this.#inbox = undefined;
    this.key = String(++lastKey);
  }

  restart() {
    if (present === this) leaveContext();
    this.cancel();
    this.variables.clear();
    this.shadows = Object.create(null);
    this.count = 0;
  }

  describe() {
    return { id: this.id, language: this.language, cwd: this.cwd };
  }
}

/** @type {Map<string, Context>} */
export const contexts = new Map();

/** @param {string} asked */
function resolveDirectory(asked) {
  const path = process.getBuiltinModule("node:path").resolve(DIRECTORY, asked);
  if (`${path}/`.startsWith(`${DIRECTORY}/`)) return path;
  throw new Refusal(
    "invalid",
    `an isolate has only ${DIRECTORY}: for '${asked.slice(0, 80)}' use a machine`,
  );
}

/** @type {(id: string, language: string, cwd?: string) => Context} */
export function addContext(id, language, cwd) {
  const context = new Context(id, language, cwd ? resolveDirectory(cwd) : DIRECTORY);
  contexts.set(id, context);
  return context;
}

/** @param {string} id */
export function findContext(id) {
  const context = contexts.get(id);
  if (context) return context;
  throw new Refusal("not_found", `there is no context '${id.slice(0, 80).toWellFormed()}'`);
}
