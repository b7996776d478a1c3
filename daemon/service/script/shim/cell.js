// Runs a cell in its context's Durable Object. Unlike a request, that keeps timers, streams and
// sockets usable from one cell to the next.
import { inspect, types } from "node:util";
import { addContext, contexts, declareVariables, findContext } from "./contexts.js";
import { CONTEXTS, overlayVariables, setVariables } from "./environment.js";
import { activity, sendText, setActivity, streamOf } from "./output.js";
import { rewriteCell } from "./rewrite.js";
import { Run } from "./run.js";
import { compile } from "./stacks.js";

const { Response, TextDecoder } = globalThis;

const MAX_LENGTH = 100_000;
const MAX_JSON_DEPTH = 24;

/** @type {(text: unknown) => string} */
const bounded = (text) => String(text).slice(0, MAX_LENGTH).toWellFormed();

/** Whether hutchd would read VALUE as it is. @type {(value: any, depth: number) => boolean} */
function isPortable(value, depth) {
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((item) => isPortable(item, depth - 1));
}

/** The JSON form of an array or a plain object, if it has one. @param {any} value */
function jsonOf(value) {
  try {
    if (!Array.isArray(value) && value?.constructor !== Object) return undefined;
    const text = JSON.stringify(value);
    const json = text.length > MAX_LENGTH ? undefined : JSON.parse(text);
    return isPortable(json, MAX_JSON_DEPTH) ? json : undefined;
  } catch {
    return undefined;
  }
}

/** @param {any} error */
function exceptionOf(error) {
  const { name, message, stack } =
    types.isNativeError(error) || error instanceof Error
      ? error
      : { name: "Error", message: inspect(error), stack: "" };
  return { name: bounded(name), value: bounded(message), traceback: bounded(stack ?? "") };
}

export class Cell extends Run {
  /** @type {Partial<Record<string, TextDecoder>>} */
  #decoders = {};

  /** @param {import("./main.js").Message} message */
  constructor(message) {
    super(message.run);
    this.message = message;
    const { context, language } = message;
    if (context) this.context = findContext(context);
    else this.context = contexts.get(language) ?? addContext(language, language);
  }

  /** In the control request. */
  async start() {
    const { context, message } = this;
    context.enter();
    setVariables(message.env);
    this.onEnd = overlayVariables(message.own_env);
    setActivity(this);
    this.send({ type: "started", count: ++context.count });
    try {
      await CONTEXTS.get(context.key).fetch("http://cell/");
    } catch (error) {
      this.die(`it failed with ${error}`);
    }
  }

  /** In the context's Durable Object. */
  async execute() {
    try {
      this.context.attach();
      const value = await this.#compile()();
      if (value !== undefined) {
        this.send({
          type: "result",
          main: true,
          text: bounded(inspect(value)),
          json: jsonOf(value),
        });
      }
      this.end({ outcome: "ok" });
    } catch (error) {
      this.send({ type: "exception", ...exceptionOf(error) });
      this.end({ outcome: "exception" });
    }
  }

  /** @returns {() => Promise<unknown>} */
  #compile() {
    const { code, map, syntax_error } = this.message;
    if (syntax_error) throw new SyntaxError(syntax_error);

    const { rewrite, names, functions } = rewriteCell(code);
    const file = `cell-${this.context.count}`;
    const named = map && JSON.stringify({ ...JSON.parse(map), sources: [file] });
    this.context.prepare(functions, names);
    const body = compile(rewrite, file, named, this.context.scopeFor(code));
    declareVariables(names);
    return body;
  }

  interrupt() {
    if (this.hasEnded) return;
    const value = "the cell was interrupted";
    this.send({ type: "exception", name: "Interrupted", value, traceback: "" });
    this.context.cancel();
    super.interrupt();
  }

  /** Ends the cell, and takes its context's variables. @param {string} reason */
  die(reason) {
    if (this.hasEnded) return;
    const value = bounded(`the interpreter ended: ${reason}; its variables are lost`);
    this.send({ type: "exception", name: "InterpreterDied", value, traceback: "" });
    this.end({ outcome: "died" });
    this.context.restart();
  }

  /** @type {import("./output.js").Activity["print"]} */
  print(level, data) {
    const type = streamOf(level);
    const text =
      typeof data === "string"
        ? data
        : (this.#decoders[type] ??= new TextDecoder()).decode(data, { stream: true });
    if (text) sendText({ run: this.id, type }, text);
  }

  /** @param {unknown} error */
  fail(error) {
    this.print("error", `Uncaught ${inspect(error)}\n`);
  }

  /** @param {number | string | null} [code] */
  exit(code) {
    this.die(`it exited with status ${code ?? 0}`);
  }
}

export class ContextObject {
  /**
   * workerd fails the request if its answer is collected as garbage.
   * @type {Promise<Response> | undefined}
   */
  #answer;

  fetch() {
    if (!(activity instanceof Cell)) return new Response();
    this.#answer = activity.execute().then(() => new Response());
    return this.#answer;
  }
}
