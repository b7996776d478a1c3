// The terminal: xterm.js, joined to a shell.

import { requireFrom } from "./commonjs.js";
import { h, update } from "./dom.js";
import { messageOf } from "./format.js";
import { Shell } from "./shell.js";
import { quiet } from "./widgets.js";

// Not a file of this folder: hutchd makes it from Debian's package.
const XTERM = new URL("xterm.js", import.meta.url).href;

/**
 * @param {HTMLElement} screen
 * @param {AbortSignal} signal
 */
async function openXterm(screen, signal) {
  const library = await import(XTERM).catch(() => {
    throw new Error("xterm.js cannot be loaded: is the package node-xterm on the host?");
  });
  const require = requireFrom(library.default);
  const { fontFamily, color, backgroundColor } = getComputedStyle(screen);
  const xterm = new (require("/xterm"))({
    fontFamily,
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,
    theme: { foreground: color, background: backgroundColor },
  });
  const fit = () => screen.offsetWidth && require("/addons/fit/fit").fit(xterm);
  const observer = new ResizeObserver(fit);

  xterm.open(screen);
  fit();
  observer.observe(screen);
  signal.addEventListener("abort", () => observer.disconnect());
  return xterm;
}

/**
 * Resolves to how the shell ended.
 * @param {any} xterm
 * @param {string} id
 * @param {(trouble?: unknown) => void} tell how things stand while it runs
 * @param {AbortSignal} signal
 */
async function runShell(xterm, id, tell, signal) {
  const shell = await Shell.start(id, { rows: xterm.rows, cols: xterm.cols });
  const report = (/** @type {Promise<unknown>} */ sent) => sent.then(() => tell(), tell);
  const hangUp = () => report(shell.hangUp());
  const listeners = [
    xterm.addDisposableListener("data", (/** @type {string} */ keys) => report(shell.type(keys))),
    xterm.addDisposableListener("resize", () => report(shell.resize(xterm))),
  ];

  tell();
  if (signal.aborted) hangUp();
  signal.addEventListener("abort", hangUp);
  addEventListener("pagehide", hangUp);
  try {
    return await shell.follow((text) => xterm.write(text), signal);
  } finally {
    signal.removeEventListener("abort", hangUp);
    removeEventListener("pagehide", hangUp);
    listeners.forEach((listener) => listener.dispose());
  }
}

/**
 * @param {AbortSignal} signal
 * @param {string} id
 */
export function terminalTab(signal, id) {
  const status = quiet("");
  const again = h("button", { onclick: run }, "New shell");
  const screen = h("div", { class: "screen" });
  /** @type {any} */
  let xterm;

  /** @param {unknown} [trouble] */
  function tell(trouble) {
    update(status, trouble ? messageOf(trouble) : "The shell ends when you leave this page.");
  }

  async function run() {
    again.disabled = true;
    update(status, "Starting a shell…");
    try {
      xterm ??= await openXterm(screen, signal);
      xterm.reset();
      xterm.focus();

      const exit = await runShell(xterm, id, tell, signal);
      const how = exit.signal ? `signal ${exit.signal}` : `status ${exit.code}`;
      update(status, `The shell ended with ${how}.`);
    } catch (error) {
      tell(error);
    }
    again.disabled = false;
  }

  signal.addEventListener("abort", () => xterm?.dispose());
  run();
  return h(
    "div",
    {},
    h("div", { class: "toolbar" }, status, again),
    h("div", { class: "console" }, screen),
  );
}
