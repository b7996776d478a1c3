// The tabs of a sandbox's page. Each is made when it is first chosen, and then kept.

import { get, getLines } from "./api.js";
import { DENIAL, loadDenials } from "./denials.js";
import { h, update } from "./dom.js";
import { count } from "./format.js";
import { live } from "./live.js";
import { terminalTab } from "./terminal.js";
import { badge, choice, moment, quiet, table } from "./widgets.js";

/** @import { Change, HostEvent, Sandbox } from "./types.js" */
/** @typedef {(signal: AbortSignal, id: string) => HTMLElement} Tab */

/** @type {Tab} */
function eventsTab(signal, id) {
  return live(signal, {
    everyMs: 5000,
    load: () => getLines("/events", signal, { sandbox: id }),
    draw: (/** @type {HostEvent[]} */ events) =>
      table(
        [...events].reverse(),
        [
          ["Event", ({ type }) => type],
          ["Details", ({ summary }) => h("code", {}, summary), "long"],
          ["When", ({ time }) => moment(time), "number"],
        ],
        "Nothing is recorded.",
      ),
  }).element;
}

/**
 * It never polls: asking the guest would keep the sandbox from being idle.
 * @type {Tab}
 */
function changesTab(signal, id) {
  const summary = quiet("Compared with its template");
  const part = live(signal, {
    load: () => get(`/sandboxes/${id}/changes`, signal),
    draw(/** @type {Change[]} */ changes) {
      update(summary, `${count(changes.length, "change")} from its template`);
      return table(
        changes,
        [
          ["Change", ({ change }) => badge(change)],
          ["Path", ({ path }) => h("code", {}, path), "long wide"],
        ],
        "No file has changed.",
      );
    },
  });
  const again = h("button", { onclick: part.reload }, "Look again");

  return h("div", {}, h("div", { class: "toolbar" }, summary, again), part.element);
}

/** @type {Tab} */
function denialsTab(signal, id) {
  const { destination, reason, hint, when } = DENIAL;

  return live(signal, {
    everyMs: 5000,
    load: () => loadDenials(signal, { sandbox: id, last: 200 }),
    draw: (denials) => table(denials, [destination, reason, hint, when], "Nothing was denied."),
  }).element;
}

/**
 * @param {AbortSignal} signal
 * @param {Sandbox} sandbox
 */
export function sandboxTabs(signal, { id, state, runtime }) {
  /** @type {Record<string, Tab>} */
  const tabs = {
    Events: eventsTab,
    "Network denials": denialsTab,
    ...(state !== "ended" && !runtime && { "Files changed": changesTab, Terminal: terminalTab }),
  };
  /** @type {Record<string, HTMLElement>} */
  const made = {};
  const bar = h("header");
  const section = h("section", { class: "card" }, bar);

  /** @param {string} chosen */
  function choose(chosen) {
    made[chosen] ??= section.appendChild(tabs[chosen](signal, id));
    for (const [name, panel] of Object.entries(made)) panel.hidden = name !== chosen;
    update(bar, choice(Object.keys(tabs), chosen, choose));
  }

  choose("Events");
  return section;
}
