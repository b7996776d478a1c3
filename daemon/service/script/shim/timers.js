// workerd drops what a timer's callback throws, and its unref() does nothing. These timers report
// the error, and let a script end while they are unreferenced.
import { activity } from "./output.js";

const { AbortController, AbortSignal, DOMException, process, reportError } = globalThis;
const { clearTimeout, setImmediate, setInterval, setTimeout } = globalThis;
const timeoutSignal = AbortSignal.timeout.bind(AbortSignal);

export const timers = process.getBuiltinModule("node:timers");

/** A timer of the present request. @type {(signal: () => void, delay: number) => () => void} */
export function wait(signal, delay) {
  const timer = setTimeout(signal, delay);
  return () => clearTimeout(timer);
}

/** Those that have been turned into numbers. @type {Map<unknown, Timeout>} */
const numbered = new Map();
let lastNumber = 2 ** 32;

/** A script's timer, with the methods of Node's. */
class Timeout {
  #hasRef = true;
  #isClosed = false;
  #due = 0;
  #number = ++lastNumber;
  /** @type {(() => void) | undefined} */
  #cancel;
  #callback;
  #delay;
  #repeats;

  /** @param {() => void} callback @param {unknown} delay @param {boolean} repeats */
  constructor(callback, delay, repeats) {
    this.#callback = callback;
    this.#delay = Math.max(Number(delay) || 0, 1);
    this.#repeats = repeats;
    this.refresh();
  }

  /** @param {number} delay */
  #start(delay) {
    this.#cancel?.();
    this.#due = Date.now() + delay;
    this.#cancel = ((!this.#hasRef && activity?.waitInBackground) || wait)(() => {
      this.#cancel = undefined;
      if (this.#repeats) this.refresh();
      else numbered.delete(this.#number);
      this.#callback();
    }, delay);
  }

  /** @param {boolean} hasRef */
  #setRef(hasRef) {
    const changes = this.#cancel && hasRef !== this.#hasRef;
    this.#hasRef = hasRef;
    if (changes) this.#start(Math.max(this.#due - Date.now(), 0));
    return this;
  }

  ref() {
    return this.#setRef(true);
  }

  unref() {
    return this.#setRef(false);
  }

  hasRef() {
    return this.#hasRef;
  }

  refresh() {
    if (!this.#isClosed) this.#start(this.#delay);
    return this;
  }

  close() {
    this.#cancel?.();
    this.#cancel = undefined;
    this.#isClosed = true;
    numbered.delete(this.#number);
    return this;
  }

  [Symbol.dispose]() {
    this.close();
  }

  [Symbol.toPrimitive]() {
    if (this.#cancel) numbered.set(this.#number, this);
    return this.#number;
  }
}

/** @type {(callback: any, values: unknown[]) => () => void} */
function reporting(callback, values) {
  if (typeof callback !== "function") return callback;
  /** @this {unknown} */
  return function () {
    try {
      callback.apply(this, values);
    } catch (error) {
      reportError(error);
    }
  };
}

/**
 * @type {(repeats: boolean, callback: any, delay: number | undefined, values: unknown[]) => any}
 */
function start(repeats, callback, delay, values) {
  const signal = reporting(callback, values);
  return activity?.waitInBackground && typeof callback === "function"
    ? new Timeout(signal, delay, repeats)
    : (repeats ? setInterval : setTimeout)(signal, delay);
}

/** @param {any} timer */
function clear(timer) {
  const own = timer instanceof Timeout ? timer : numbered.get(timer);
  if (own) own.close();
  else clearTimeout(timer);
}

/** @type {Record<string, (callback: any, ...rest: any[]) => unknown>} */
const replacements = {
  setTimeout: (callback, delay, ...values) => start(false, callback, delay, values),
  setInterval: (callback, delay, ...values) => start(true, callback, delay, values),
  setImmediate: (callback, ...values) => setImmediate(reporting(callback, values)),
  clearTimeout: clear,
  clearInterval: clear,
};

/** As in Node, such a signal does not keep a script running. @param {number} delay */
function timeout(delay) {
  if (!activity?.waitInBackground) return timeoutSignal(delay);

  const controller = new AbortController();
  const reason = new DOMException("The operation was aborted due to timeout", "TimeoutError");
  activity.waitInBackground(() => controller.abort(reason), delay);
  return controller.signal;
}

export function installTimers() {
  Object.defineProperty(replacements.setTimeout, Symbol.for("nodejs.util.promisify.custom"), {
    get: () => timers.promises.setTimeout,
  });
  Object.assign(globalThis, replacements);
  Object.assign(timers, replacements);
  AbortSignal.timeout = timeout;
}
