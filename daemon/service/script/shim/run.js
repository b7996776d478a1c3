// What scripts and cells share. Each runs in a request of its own, which the control request that
// started it outlives, so that the one can be aborted and the other can still report.
import { abortRequest } from "./globals.js";
import { send, setActivity } from "./output.js";

/** The only one that can be written. workerd gives each request and each Durable Object its own. */
export const DIRECTORY = "/tmp";

/**
 * Returns a function with which code of any request has an action run in the present request.
 * workerd continues a promise in the request that made it. Waiting for one keeps nothing running.
 */
export function openInbox() {
  /** @type {(() => void)[]} */
  const actions = [];
  let wake = () => {};
  const listen = () => {
    new Promise((resolve) => (wake = () => resolve(undefined))).then(() => {
      listen();
      for (const action of actions.splice(0)) action();
    });
  };
  listen();
  return (/** @type {() => void} */ action) => {
    actions.push(action);
    wake();
  };
}

export class Run {
  hasEnded = false;
  onEnd = () => {};
  /**
   * The inbox of the request in which the user's code runs.
   * @type {ReturnType<openInbox> | undefined}
   */
  inbox;

  /** @param {number} id */
  constructor(id) {
    this.id = id;
  }

  /** @param {object} event */
  send(event) {
    if (!this.hasEnded) send({ run: this.id, ...event });
  }

  /** Only the first call counts. @param {object} result */
  end(result) {
    if (this.hasEnded) return;
    this.send({ type: "end", ...result });
    this.hasEnded = true;
    setActivity(undefined);
    this.onEnd();
  }

  /** Ends it, and cancels what its code waits for. @param {object} result */
  abort(result) {
    if (this.hasEnded) return;
    this.end(result);
    this.inbox?.(abortRequest);
  }

  interrupt() {
    this.abort({ outcome: "interrupted" });
  }
}
