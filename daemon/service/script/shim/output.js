// What the isolate is doing, and the events that it writes to workerd's standard output. That is
// written at once, so what was printed before an endless loop still arrives.

/**
 * @typedef {"debug" | "log" | "info" | "warn" | "error"} Level
 *
 * @typedef {object} Activity a script, a cell or a worker
 * @property {(level: Level, data: string | Uint8Array) => void} print
 * @property {(error: unknown) => void} fail takes an error that nothing has caught
 * @property {(code?: number | string | null) => void} exit comes before workerd's process.exit()
 * @property {typeof addEventListener} [noteListener] comes for each that the global object gets
 * @property {(signal: () => void, delay: number) => () => void} [waitInBackground] sets a timer
 *   that keeps nothing running, and returns what cancels it
 */

/** With this, an event stays within hutchd's limits even if all of its text is escaped. */
const PIECE_LENGTH = 16384;

const writeLine = console.log.bind(console);

/** What is printed while there is none is dropped. @type {Activity | undefined} */
export let activity;

/** @param {Activity | undefined} next */
export function setActivity(next) {
  activity = next;
}

/** @param {object} event */
export function send(event) {
  writeLine(JSON.stringify(event));
}

/**
 * Sends TEXT in as many copies of EVENT as it takes.
 * @type {(event: object, text: string) => void}
 */
export function sendText(event, text) {
  let at = 0;
  do {
    const splitsPair = (text.codePointAt(at + PIECE_LENGTH - 1) ?? 0) > 0xffff;
    const end = at + PIECE_LENGTH + (splitsPair ? 1 : 0);
    send({ ...event, text: text.slice(at, end).toWellFormed() });
    at = end;
  } while (at < text.length);
}

/** @type {(event: object, bytes: Uint8Array) => void} */
export function sendBytes(event, bytes) {
  for (let at = 0; at < bytes.length; at += PIECE_LENGTH) {
    send({ ...event, base64: bytes.subarray(at, at + PIECE_LENGTH).toBase64() });
  }
}

/** @type {(level: Level) => "stdout" | "stderr"} */
export const streamOf = (level) => (level === "warn" || level === "error" ? "stderr" : "stdout");
