// Parts of the page that keep themselves current. They poll, and only while they can be seen: a
// browser has six connections to a host, for all its tabs, and a stream would hold one.

import { h, update } from "./dom.js";
import { messageOf } from "./format.js";

/** @import { Content } from "./dom.js" */

/** Has every live part that polls load again now. */
export function announceChange() {
  dispatchEvent(new Event("hutchchange"));
}

/**
 * Calls WORK, never twice at once. Requests that come meanwhile make one more call.
 * @param {() => Promise<void>} work
 */
function oneAtATime(work) {
  let busy = false;
  let wanted = false;

  return async () => {
    wanted = true;
    if (busy) return;
    for (busy = true; wanted; ) {
      wanted = false;
      await work().catch(reportError);
    }
    busy = false;
  };
}

/**
 * If loading fails, the reason stands above what was last drawn.
 * @template T
 * @param {AbortSignal} signal ends it
 * @param {object} part
 * @param {() => Promise<T>} part.load
 * @param {(data: T) => Content} part.draw
 * @param {number} [part.everyMs] without it, only reload() loads again
 */
export function live(signal, { load, draw, everyMs }) {
  const trouble = h("p", { class: "notice bad", role: "alert" });
  const body = h("div", { class: "stack" });
  const element = h("div", { class: "stack" }, trouble, body);
  let redraw = () => {};

  const reload = oneAtATime(async () => {
    try {
      const data = await load();

      redraw = () => update(body, draw(data));
      update(trouble);
    } catch (error) {
      update(trouble, messageOf(error));
    }
    redraw();
  });

  if (everyMs) {
    const poll = () => document.hidden || element.closest("[hidden]") || reload();
    const timer = setInterval(poll, everyMs);

    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", poll, { signal });
    addEventListener("hutchchange", poll, { signal });
  }
  reload();
  return { element, reload, redraw: () => redraw() };
}
