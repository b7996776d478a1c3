// SIGINT, as an exception in the driver's code that calls a cell or waits for it.
"use strict";

const process = require("node:process");
const { clearInterval, setInterval } = require("node:timers");
const vm = require("node:vm");

const CHECK_MS = 50;

// Node's REPL keeps this watchdog running too. With a listener for the signal in its place, there
// would be a moment before and after each call() in which SIGINT kills the process.
const watchdog = /** @type {any} */ (process).binding("contextify");
watchdog.startSigintWatchdog();
const isPending = () => watchdog.watchdogHasPendingSigint();

const caller = new vm.Script("action()", { filename: __filename });
const scope = vm.createContext();

function interruption() {
  return Object.assign(new Error("the cell was interrupted"), { name: "Interrupted", stack: "" });
}

/** Drops an interrupt that was meant for an earlier cell. */
function forget() {
  if (!isPending()) return;
  watchdog.stopSigintWatchdog();
  watchdog.startSigintWatchdog();
}

/**
 * Stops even an endless loop.
 * @template T
 * @param {() => T} action
 * @returns {T}
 */
function call(action) {
  if (isPending()) throw interruption();
  scope.action = action;
  try {
    return caller.runInContext(scope, { breakOnSigint: true });
  } catch (/** @type {any} */ error) {
    throw error.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED" ? interruption() : error;
  }
}

/**
 * @template T
 * @param {Promise<T>} promise
 * @returns {Promise<T>}
 */
function wait(promise) {
  /** @type {ReturnType<typeof setInterval>} */
  let timer;
  return new Promise((resolve, reject) => {
    timer = setInterval(() => isPending() && reject(interruption()), CHECK_MS);
    promise.then(resolve, reject);
  }).finally(() => clearInterval(timer));
}

module.exports = { call, forget, wait };
