// Sends the console, process.stdout and process.stderr to the present activity.
import { format } from "node:util";
import { activity } from "./output.js";

/** @typedef {import("./output.js").Level} Level */

const { Buffer, console, process, queueMicrotask } = globalThis;

/** @type {Level[]} */
const LEVELS = ["debug", "log", "info", "warn", "error"];

/** workerd's console has these, but they print nothing. */
const SILENT = `assert count countReset dir dirxml group groupCollapsed groupEnd table time timeEnd
  timeLog trace`.split(/\s+/);

/**
 * workerd passes each line of fs.writeSync(1, ...) to console.log(), after a prefix that
 * engine.capnp sets and a space.
 * @type {Record<string, Level>}
 */
const PREFIXES = { "\x01 ": "log", "\x02 ": "error" };

/** Node's console, which is loaded for the first of the SILENT methods. @type {any} */
let full;

/** @type {(level: Level) => (...values: unknown[]) => void} */
const printer =
  (level) =>
  (...values) => {
    const [first] = values;
    const stream = values.length === 1 && typeof first === "string" && PREFIXES[first.slice(0, 2)];
    if (stream) activity?.print(stream, `${String(first).slice(2)}\n`);
    else if (full) full[level](...values);
    else activity?.print(level, `${format(...values)}\n`);
  };

/** @type {(level: Level) => (data: string | Uint8Array, ...rest: any[]) => boolean} */
const writer =
  (level) =>
  (data, ...rest) => {
    const isEncoded = typeof data === "string" && typeof rest[0] === "string";
    if (data.length > 0) activity?.print(level, isEncoded ? Buffer.from(data, rest[0]) : data);
    if (typeof rest.at(-1) === "function") queueMicrotask(rest.at(-1));
    return true;
  };

function loadFullConsole() {
  const { Console } = process.getBuiltinModule("node:console");
  return new Console({ stdout: process.stdout, stderr: process.stderr, ignoreErrors: false });
}

export function installConsole() {
  process.stdout.write = writer("log");
  process.stderr.write = writer("error");
  for (const level of LEVELS) console[level] = printer(level);
  for (const name of SILENT) {
    Reflect.set(console, name, (/** @type {unknown[]} */ ...values) => {
      (full ??= loadFullConsole())[name](...values);
    });
  }
}
