// Reads lines from a stream, as Node's readline does without a terminal. workerd's reads nothing.

const { TextDecoder, process } = globalThis;

/** @type {(input: any, output: any, prompt: string) => any} */
function openLines(input, output, prompt) {
  const { EventEmitter } = process.getBuiltinModule("node:events");
  const decoder = new TextDecoder();
  const lines = Object.assign(new EventEmitter(), { input, output, closed: false });
  /** @type {((line: string) => void) | undefined} */
  let answer;
  let rest = "";

  /** @param {string} line */
  function deliver(line) {
    const asker = answer;
    answer = undefined;
    if (asker) asker(line);
    else lines.emit("line", line);
  }

  /** @param {string | Uint8Array} data */
  function receive(data) {
    const text = typeof data === "string" ? data : decoder.decode(data, { stream: true });
    const parts = (rest + text).split(/\r?\n/);
    rest = parts.pop() ?? "";
    for (const line of parts) if (!lines.closed) deliver(line);
  }

  function close() {
    if (lines.closed) return;
    lines.closed = true;
    input.off("data", receive).pause();
    lines.emit("close");
  }

  input.on("data", receive).on("error", (/** @type {Error} */ error) => lines.emit("error", error));
  input.on("end", () => {
    if (rest && !lines.closed) deliver(rest);
    close();
  });
  input.resume();
  return Object.assign(lines, {
    close,
    pause: () => input.pause() && lines,
    resume: () => input.resume() && lines,
    prompt: () => void output?.write(prompt),
    setPrompt: (/** @type {string} */ text) => void (prompt = text),

    /** It serves both modules. @type {(query: string, ...rest: any[]) => Promise<string> | void} */
    question(query, ...rest) {
      if (lines.closed) throw new Error("readline was closed");
      output?.write(query);
      if (typeof rest.at(-1) !== "function") return new Promise((resolve) => (answer = resolve));
      answer = rest.at(-1);
    },

    async *[Symbol.asyncIterator]() {
      /** @type {string[]} */
      const queue = [];
      let wake = () => {};
      lines.on("line", (line) => queue.push(line) && wake()).on("close", () => wake());
      while (queue.length > 0 || !lines.closed) {
        if (queue.length > 0) yield* queue.splice(0);
        else
          await new Promise((resolve, reject) => {
            wake = () => resolve(lines.off("error", reject));
            lines.on("error", reject);
          });
      }
    },
    [Symbol.dispose]: close,
  });
}

/** @param {any} module */
export function adaptReadline(module) {
  module.createInterface = (/** @type {any} */ options, /** @type {unknown} */ output) =>
    options.input
      ? openLines(options.input, options.output, options.prompt ?? "> ")
      : openLines(options, output, "> ");
}
