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

/** @type {(name: string, property: PropertyDescriptor) => void} */
function defineGlobal(name, property) {
  const before = Object.getOwnPropertyDescriptor(globalThis, name);
  const isBuiltIn = before && (builtIn.has(name) || !before.enumerable);
  if (isBuiltIn && !hidden.has(name)) hidden.set(name, before);
  Reflect.defineProperty(globalThis, name, property);
}

/**
 * Makes each name a global that can be assigned to, also one such as `crypto`.
 * @param {string[]} names
 */
export function declare(names) {
  for (const name of names) {
    const value = Reflect.get(globalThis, name);
    defineGlobal(name, { value, writable: true, enumerable: true, configurable: true });
  }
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
  /** Names the Durable Object that holds its timers and I/O from one cell to the next. */
  key = String(++lastKey);
  /** That object's inbox. @type {((action: () => void) => void) | undefined} */
  #inbox;

  /** @param {string} id @param {string} language */
  constructor(id, language) {
    this.id = id;
    this.language = language;
  }

  enter() {
    if (present === this) return;
    leaveContext();
    for (const [name, property] of this.variables) defineGlobal(name, property);
    this.variables.clear();
    present = this;
  }

  /** In its Durable Object. */
  attach() {
    if (this.#inbox) return;
    this.#inbox = openInbox();
    process.chdir(DIRECTORY);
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
    this.count = 0;
  }

  describe() {
    return { id: this.id, language: this.language, cwd: DIRECTORY };
  }
}

/** @type {Map<string, Context>} */
export const contexts = new Map();

/** @type {(id: string, language: string) => Context} */
export function addContext(id, language) {
  const context = new Context(id, language);
  contexts.set(id, context);
  return context;
}

/** @param {string} id */
export function findContext(id) {
  const context = contexts.get(id);
  if (context) return context;
  throw new Refusal("not_found", `there is no context '${id.slice(0, 80).toWellFormed()}'`);
}
