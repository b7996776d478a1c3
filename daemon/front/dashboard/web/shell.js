// A shell on a pty in a sandbox.

import { ApiError, request } from "./api.js";
import { EVENT, records } from "./records.js";

/** @typedef {{rows: number, cols: number}} Size */
/** @typedef {{code?: number, signal?: number}} Exit */

const BEST_SHELL = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"];
const SIGHUP = 1;
const BATCH_BYTES = 64 * 1024;

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Whether the shell may still be there.
 * @param {unknown} error
 */
function isPassing(error) {
  return !(error instanceof ApiError) || ["sandbox_paused", "rate_limited"].includes(error.code);
}

export class Shell {
  #route;
  #offset = 0;
  #decoder = new TextDecoder();
  #unsent = "";
  #sending = false;

  /** @param {string} route of its process */
  constructor(route) {
    this.#route = route;
  }

  /**
   * @param {string} sandbox
   * @param {Size} pty
   */
  static async start(sandbox, pty) {
    const route = `/sandboxes/${sandbox}/processes`;
    const json = { argv: BEST_SHELL, pty, stdin: true, tag: "dashboard" };
    const { pid } = await (await request("POST", route, { json })).json();

    return new Shell(`${route}/${pid}`);
  }

  /**
   * One request at a time, as two could overtake each other. What cannot be sent is dropped.
   * @param {string} keys
   */
  async type(keys) {
    this.#unsent += keys;
    if (this.#sending) return;
    this.#sending = true;
    try {
      while (this.#unsent) {
        const text = this.#unsent;

        this.#unsent = "";
        await request("POST", `${this.#route}/input`, { text });
      }
    } finally {
      this.#unsent = "";
      this.#sending = false;
    }
  }

  /** @param {Size} size */
  resize({ rows, cols }) {
    return request("POST", `${this.#route}/resize`, { json: { rows, cols } });
  }

  hangUp() {
    return request("POST", `${this.#route}/signal`, { json: { signal: SIGHUP }, keepalive: true });
  }

  /**
   * Passes its output to SHOW until it exits. A hidden tab gives its connection up, as a browser
   * has only six to a host, and later goes on where it was.
   * @param {(text: string) => void} show
   * @param {AbortSignal} signal
   * @returns {Promise<Exit>}
   */
  async follow(show, signal) {
    for (; ; await sleep(500)) {
      signal.throwIfAborted();
      if (document.hidden) continue;

      const attempt = new AbortController();
      document.addEventListener("visibilitychange", () => attempt.abort(), attempt);
      try {
        const exit = await this.#read(show, AbortSignal.any([signal, attempt.signal]));
        if (exit) return exit;
      } catch (error) {
        if (!isPassing(error)) throw error;
      } finally {
        attempt.abort();
      }
    }
  }

  /**
   * @param {(text: string) => void} show
   * @param {AbortSignal} signal
   * @returns {Promise<Exit | undefined>}
   */
  async #read(show, signal) {
    const query = { offset: this.#offset, follow: true };
    const response = await request("GET", `${this.#route}/output`, { query, signal });
    let drawn = this.#offset;

    for await (const { kind, data } of records(response)) {
      const event = kind === EVENT ? JSON.parse(new TextDecoder().decode(data)) : undefined;

      if (event?.error) throw new ApiError(event.error);
      if (event?.exit) return event.exit;
      if (event) {
        this.#offset = event.offset ?? this.#offset + (event.gap ?? 0);
      } else {
        this.#offset += data.length;
        show(this.#decoder.decode(data, { stream: true }));
      }
      // xterm.js draws from a timer, and would queue a flood without limit.
      if (this.#offset - drawn > BATCH_BYTES) {
        drawn = this.#offset;
        await sleep(0);
      }
    }
  }
}
