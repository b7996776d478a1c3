// A script's standard input, which comes whole with its request, and the calls of node:fs that name
// a standard stream. workerd's own input is always empty.
import { activity } from "./output.js";

const { Buffer, process, queueMicrotask } = globalThis;

const NO_INPUT =
  "there is no standard input: `hutch run` passes on a pipe or a file, " +
  "if the program's own files name stdin or readline";

/** @type {Record<string, import("./output.js").Level>} */
const OUTPUTS = { 1: "log", "/dev/stdout": "log", 2: "error", "/dev/stderr": "error" };

/** @type {Uint8Array | undefined} */
let unread;
/** @type {import("node:stream").Readable | undefined} */
let stream;

/** Without it, a read fails. @param {string} [base64] */
export function setInput(base64) {
  unread = base64 === undefined ? undefined : Uint8Array.fromBase64(base64);
  stream = undefined;
}

export function takeInput(most = Infinity) {
  if (!unread) throw new Error(NO_INPUT);
  const bytes = Buffer.from(unread.subarray(0, most));
  unread = unread.subarray(bytes.length);
  return bytes;
}

/** @param {any} [options] */
function openStream(options) {
  const { Readable } = process.getBuiltinModule("node:stream");
  return new Readable({
    encoding: options?.encoding ?? (typeof options === "string" ? options : undefined),
    read() {
      this.push(takeInput());
      this.push(null);
    },
  });
}

export function installInput() {
  Object.defineProperty(process, "stdin", {
    get: () => (stream ??= Object.assign(openStream(), { fd: 0 })),
  });
}

/** @param {any} [options] */
function readAll(options) {
  const encoding = typeof options === "string" ? options : options?.encoding;
  return encoding ? takeInput().toString(encoding) : takeInput();
}

/** @type {(buffer: ArrayBufferView, ...rest: any[]) => number} */
function readInto(buffer, ...rest) {
  const place = typeof rest[0] === "object" ? rest[0] : { offset: rest[0], length: rest[1] };
  const room = new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.byteLength).subarray(
    place?.offset,
  );
  return takeInput(Math.min(place?.length ?? Infinity, room.length)).copy(room);
}

/** What takes the place of each call, without its first argument. */
const READS = {
  createReadStream: openStream,
  openSync: () => 0,
  readFileSync: readAll,
  readSync: readInto,
  readFile: (/** @type {any[]} */ ...rest) =>
    queueMicrotask(rest.pop().bind(undefined, null, readAll(...rest))),
  read: (/** @type {ArrayBufferView} */ buffer, /** @type {any[]} */ ...rest) =>
    queueMicrotask(rest.pop().bind(undefined, null, readInto(buffer, ...rest), buffer)),
};

/** @type {(module: any, name: string, read: Function) => void} */
function redirectRead(module, name, read) {
  const original = module[name];
  module[name] = (/** @type {unknown} */ file, /** @type {unknown[]} */ ...rest) =>
    file === 0 || file === "/dev/stdin" ? read(...rest) : original(file, ...rest);
}

/** workerd would pass on only whole lines of text. @type {(module: any, name: string) => void} */
function redirectWrite(module, name) {
  const original = module[name];
  /** @type {(file: any, data: any, ...rest: any[]) => unknown} */
  module[name] = (file, data, ...rest) => {
    if (!Object.hasOwn(OUTPUTS, file) || file === "1" || file === "2" || rest.length > 0)
      return original(file, data, ...rest);
    activity?.print(OUTPUTS[file], data);
    return Buffer.byteLength(data);
  };
}

/** @param {any} fs */
export function adaptFiles(fs) {
  for (const [name, read] of Object.entries(READS)) redirectRead(fs, name, read);
  for (const name of ["appendFileSync", "writeFileSync", "writeSync"]) redirectWrite(fs, name);
}

/** @param {any} promises */
export function adaptFilePromises(promises) {
  redirectRead(promises, "readFile", async (/** @type {unknown} */ options) => readAll(options));
}
