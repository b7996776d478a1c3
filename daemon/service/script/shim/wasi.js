// Runs a Wasm module as a program: a command for WASI preview 1, or a module that exports `main`.
// The command has its arguments, variables, clocks, random bytes, input and output, but no files.
import { activity } from "./output.js";
import { takeInput } from "./stdio.js";
import { wait } from "./timers.js";

const { TextEncoder, crypto, performance, process } = globalThis;

const WASI = "wasi_snapshot_preview1";
const [SUCCESS, EBADF, ENOSYS, ESPIPE] = [0, 8, 52, 70];
const REALTIME = 0;
const CLOCK_EVENT = 0;
const CHARACTER_DEVICE = 2;
const READ_AND_WRITE_RIGHTS = 0x42n;
const MAX_RANDOM_BYTES = 65536;
const [FDSTAT_BYTES, FILESTAT_BYTES, SUBSCRIPTION_BYTES, EVENT_BYTES] = [24, 64, 48, 32];

/** @type {(clock: number) => bigint} */
const now = (clock) =>
  BigInt(Math.round((clock === REALTIME ? Date.now() : performance.now()) * 1000)) * 1000n;

/**
 * A module's memory. Its addresses arrive as signed numbers, and its buffer changes as it grows.
 */
class Memory {
  /** @type {any} */
  exported;

  /** @type {(at: number, length: number) => Uint8Array<ArrayBuffer>} */
  bytes(at, length) {
    return new Uint8Array(this.exported.buffer, at >>> 0, length >>> 0);
  }

  /** @param {number} at */
  view(at) {
    return new DataView(this.exported.buffer, at >>> 0);
  }

  /** The buffers that a list of iovecs names. @param {number} at @param {number} count */
  *vectors(at, count) {
    const list = this.view(at);
    for (let next = 0; next < 8 * count; next += 8)
      yield this.bytes(list.getUint32(next, true), list.getUint32(next + 4, true));
  }

  /** @type {(at: number, value: number | bigint) => number} */
  put(at, value) {
    if (typeof value === "bigint") this.view(at).setBigUint64(0, value, true);
    else this.view(at).setUint32(0, value, true);
    return SUCCESS;
  }
}

/**
 * The two calls that pass a list of strings.
 * @type {(memory: Memory, prefix: string, strings: string[]) => object}
 */
function listCalls(memory, prefix, strings) {
  const encoded = strings.map((text) => new TextEncoder().encode(`${text}\0`));
  const size = encoded.reduce((sum, { length }) => sum + length, 0);
  return {
    [`${prefix}_sizes_get`]: (/** @type {number} */ countAt, /** @type {number} */ sizeAt) =>
      memory.put(countAt, encoded.length) || memory.put(sizeAt, size),

    [`${prefix}_get`](/** @type {number} */ pointersAt, /** @type {number} */ textAt) {
      for (const [index, bytes] of encoded.entries()) {
        memory.put(pointersAt + 4 * index, textAt);
        memory.bytes(textAt, bytes.length).set(bytes);
        textAt += bytes.length;
      }
      return SUCCESS;
    },
  };
}

/**
 * For the descriptors 0 to 2.
 * @type {(memory: Memory) => Record<string, (...values: number[]) => number>}
 */
const streamCalls = (memory) => ({
  fd_close: () => SUCCESS,
  fd_fdstat_set_flags: () => SUCCESS,
  fd_seek: () => ESPIPE,
  fd_tell: () => ESPIPE,

  fd_fdstat_get(at) {
    memory.bytes(at, FDSTAT_BYTES).fill(0)[0] = CHARACTER_DEVICE;
    return memory.put(at + 8, READ_AND_WRITE_RIGHTS);
  },

  fd_filestat_get(at) {
    memory.bytes(at, FILESTAT_BYTES).fill(0)[16] = CHARACTER_DEVICE;
    return SUCCESS;
  },

  fd_read(vectorsAt, count, readAt, fd) {
    if (fd !== 0) return EBADF;
    let read = 0;
    for (const bytes of memory.vectors(vectorsAt, count))
      read += takeInput(bytes.length).copy(bytes);
    return memory.put(readAt, read);
  },

  fd_write(vectorsAt, count, writtenAt, fd) {
    let written = 0;
    for (const bytes of memory.vectors(vectorsAt, count)) {
      activity?.print(fd === 2 ? "error" : "log", bytes);
      written += bytes.length;
    }
    return memory.put(writtenAt, written);
  },
});

/** In milliseconds. A descriptor is always ready. @param {DataView} subscription */
function delayOf(subscription) {
  if (subscription.getUint8(8) !== CLOCK_EVENT) return 0;
  const isAbsolute = subscription.getUint16(40, true) & 1;
  const start = isAbsolute ? now(subscription.getUint32(16, true)) : 0n;
  return Math.max(Number(subscription.getBigUint64(24, true) - start) / 1e6, 0);
}

/** @type {(memory: Memory, ...values: number[]) => Promise<number>} */
async function poll(memory, subscriptionsAt, eventsAt, count, countAt) {
  const subscriptions = Array.from({ length: count }, (_, index) => {
    const view = memory.view(subscriptionsAt + index * SUBSCRIPTION_BYTES);
    return { tag: view.getBigUint64(0, true), type: view.getUint8(8), delay: delayOf(view) };
  });
  const shortest = Math.min(...subscriptions.map(({ delay }) => delay));
  const due = subscriptions.filter(({ delay }) => delay === shortest);

  if (count > 0 && shortest > 0)
    await new Promise((wake) => wait(() => wake(0), Math.ceil(shortest)));
  for (const [index, { tag, type }] of due.entries()) {
    memory.bytes(eventsAt + index * EVENT_BYTES, EVENT_BYTES).fill(0)[10] = type;
    memory.put(eventsAt + index * EVENT_BYTES, tag);
  }
  return memory.put(countAt, due.length);
}

/** @type {(memory: Memory) => Record<string, (...values: number[]) => number>} */
const systemCalls = (memory) => ({
  clock_res_get: (_clock, at) => memory.put(at, 1_000_000n),
  clock_time_get: (clock, _precision, at) => memory.put(at, now(clock)),
  proc_exit: (status) => process.exit(status),
  sched_yield: () => SUCCESS,

  random_get(at, length) {
    const bytes = memory.bytes(at, length);
    for (let start = 0; start < bytes.length; start += MAX_RANDOM_BYTES) {
      crypto.getRandomValues(bytes.subarray(start, start + MAX_RANDOM_BYTES));
    }
    return SUCCESS;
  },
});

/** @type {(memory: Memory, args: string[]) => WebAssembly.ModuleImports} */
function wasiImports(memory, args) {
  const variables = Object.entries(process.env).map((pair) => pair.join("="));
  /** @type {Record<string, any>} */
  const calls = {
    ...listCalls(memory, "args", args),
    ...listCalls(memory, "environ", variables),
    ...systemCalls(memory),
    poll_oneoff: new WebAssembly.Suspending(poll.bind(undefined, memory)),
  };
  for (const [name, call] of Object.entries(streamCalls(memory))) {
    calls[name] = (/** @type {number} */ fd, /** @type {number[]} */ ...values) =>
      fd >= 0 && fd <= 2 ? call(...values, fd) : EBADF;
  }
  // EBADF also ends the search for directories that every C library starts with.
  const missing = (/** @type {string} */ name) => () => (/^(fd|path)_/.test(name) ? EBADF : ENOSYS);
  return new Proxy(calls, { get: (_, name) => calls[String(name)] ?? missing(String(name)) });
}

/** @type {(module: WebAssembly.Module, args: string[]) => Promise<void>} */
export async function runWasm(module, args) {
  const foreign = WebAssembly.Module.imports(module).find(({ module }) => module !== WASI);
  if (foreign) {
    const wanted = `${foreign.module}.${foreign.name}`;
    throw new TypeError(
      `${args[0]} imports ${wanted}: import it from JavaScript that supplies that`,
    );
  }

  const memory = new Memory();
  const { exports } = new WebAssembly.Instance(module, { [WASI]: wasiImports(memory, args) });
  const { _initialize, _start, main } = exports;
  memory.exported = exports.memory;
  if (_start) return WebAssembly.promising(_start)();
  if (!main)
    throw new TypeError(`${args[0]} exports neither _start nor main: import it from JavaScript`);

  if (_initialize) await WebAssembly.promising(_initialize)();
  // The engine turns each string into the number that the parameter takes.
  const result = await WebAssembly.promising(main)(...args.slice(1));
  if (result !== undefined) activity?.print("log", `${result}\n`);
}
