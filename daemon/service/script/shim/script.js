// Runs a bundle as a program. Its request never answers, and workerd cancels such a request as soon
// as it has no timers and no I/O left. That is just when Node would exit.
import { inspect } from "node:util";
import { leaveContext } from "./contexts.js";
import { SCRIPTS, env, overlayVariables, setVariables } from "./environment.js";
import { abortRequest, fetchListeners, reportUncaught } from "./globals.js";
import { callHandler, findHandler } from "./handler.js";
import { compileWasm } from "./modules.js";
import { activity, sendBytes, sendText, setActivity, streamOf } from "./output.js";
import { evaluateProgram } from "./program.js";
import { rewriteScript } from "./rewrite.js";
import { DIRECTORY, Run, openInbox } from "./run.js";
import { setInput } from "./stdio.js";
import { wait } from "./timers.js";

/** @typedef {import("./main.js").Message} Message */

const { Request, URL, process } = globalThis;

/** Node's status for a top-level await that nothing can settle. */
const UNSETTLED = 13;

const NOTHING_LEFT = /code had hung/;
const PROCESS_EVENTS = ["exit", "beforeExit", "uncaughtException", "unhandledRejection"];

export class Script extends Run {
  #control = openInbox();
  #isSettled = false;
  #isExiting = false;
  /** @type {Parameters<typeof addEventListener>[]} */
  #listeners = [];
  /**
   * The answer that never comes. workerd cancels the request if that is collected as garbage.
   * @type {Promise<Response> | undefined}
   */
  #answer;

  /** @param {Message} message */
  constructor(message) {
    super(message.run);
    this.message = message;
  }

  /** In the control request. */
  async start() {
    const { bundle, args, env: variables, own_env, stdin } = this.message;
    leaveContext();
    setVariables(variables);
    const restoreVariables = overlayVariables(own_env);
    process.argv.splice(1, Infinity, `/${bundle.entry}`, ...args);
    process.exitCode = undefined;
    setInput(stdin);
    setActivity(this);
    this.send({ type: "started" });
    this.onEnd = () => {
      restoreVariables();
      setInput();
      fetchListeners.length = 0;
      for (const listener of this.#listeners) removeEventListener(...listener);
      for (const name of PROCESS_EVENTS) process.removeAllListeners(name);
    };

    const cause = await SCRIPTS.fetch("http://script/").catch(
      (/** @type {Error} */ error) => error,
    );
    if (!this.hasEnded) this.#finish(cause);
  }

  /** @param {Error} cause why workerd cancelled the script's request */
  #finish(cause) {
    this.inbox = undefined;
    if (!NOTHING_LEFT.test(cause.message)) {
      this.#printUncaught(cause);
    } else if (this.#isSettled) {
      this.#emit("beforeExit");
    } else {
      this.print("error", "Warning: a top-level await was never settled\n");
      process.exitCode ??= UNSETTLED;
    }
    this.exit();
  }

  /** In the script's own request. @param {ExecutionContext} context */
  execute(context) {
    this.inbox = openInbox();
    process.chdir(DIRECTORY);
    this.#answer = new Promise(() => {});
    this.#main(context);
    return this.#answer;
  }

  /** @param {ExecutionContext} context */
  async #main(context) {
    try {
      const handler = findHandler(await this.#evaluate());
      if (handler) await this.#tryHandler(handler, context);
    } catch (error) {
      reportUncaught(error);
    }
    this.#isSettled = true;
  }

  /** Returns the default export. */
  async #evaluate() {
    const { entry, code, wasm } = this.message.bundle;
    const [command] = compileWasm(wasm);
    if (code === undefined) {
      const { runWasm } = await import("./wasi.js");
      return runWasm(command, [entry, ...this.message.args]);
    }
    return evaluateProgram(rewriteScript(code, entry.endsWith(".mjs")), this.message.bundle);
  }

  /**
   * Shows what a worker would answer. The first argument, if any, is the path.
   * @type {(handler: import("./handler.js").Handler, context: ExecutionContext) => Promise<void>}
   */
  async #tryHandler(handler, context) {
    const url = new URL(this.message.args[0] ?? "/", "http://localhost");
    const response = await callHandler(handler, new Request(url), env, context);
    this.print(
      "error",
      `hutch: the fetch handler answered GET ${url.pathname} with ${response.status}; ` +
        "`hutch worker deploy` gives it a URL\n",
    );
    for await (const chunk of response.body ?? []) this.print("log", chunk);
    if (response.status >= 400) process.exitCode ??= 1;
  }

  /** @param {"exit" | "beforeExit"} name */
  #emit(name) {
    try {
      process.emit(/** @type {"exit"} */ (name), Number(process.exitCode ?? 0));
    } catch (error) {
      this.#printUncaught(error);
    }
  }

  /** @param {unknown} error */
  #printUncaught(error) {
    this.print("error", `Uncaught ${inspect(error)}\n`);
    process.exitCode = 1;
  }

  /** @type {import("./output.js").Activity["print"]} */
  print(level, data) {
    const event = { run: this.id, type: streamOf(level) };
    if (typeof data === "string") sendText(event, data);
    else sendBytes(event, data);
  }

  /** @param {unknown} error */
  fail(error) {
    this.#printUncaught(error);
    this.exit();
    abortRequest();
  }

  /** @param {number | string | null} [code] */
  exit(code) {
    process.exitCode = code ?? process.exitCode;
    if (!this.#isExiting) {
      this.#isExiting = true;
      this.#emit("exit");
    }
    this.abort({ outcome: "ok", code: Number(process.exitCode ?? 0) & 255 });
  }

  /**
   * A later script in this isolate must not have it.
   * @param {Parameters<typeof addEventListener>} listener
   */
  noteListener(...listener) {
    this.#listeners.push(listener);
  }

  /**
   * The timer is the control request's, so workerd does not count it as the script's.
   * @type {(signal: () => void, delay: number) => () => void}
   */
  waitInBackground = (signal, delay) => {
    let isCancelled = false;
    let cancel = () => {};
    this.#control(() => {
      cancel = wait(() => this.inbox?.(() => isCancelled || signal()), delay);
    });
    return () => {
      isCancelled = true;
      this.#control(() => cancel());
    };
  };
}

export const scripts = {
  /** @type {(request: Request, env: unknown, context: ExecutionContext) => Promise<Response>} */
  fetch(_request, _env, context) {
    if (activity instanceof Script) return activity.execute(context);
    throw new Error("the script was interrupted");
  },
};
