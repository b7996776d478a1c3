// One sandbox: what it is and what it uses, above the tabs that look inside.

import { actionButtons } from "./actions.js";
import { get } from "./api.js";
import { CPU, MEMORY, graph } from "./charts.js";
import { h } from "./dom.js";
import { MB, bytes, duration, nameOf, ownerOf, shapeOf } from "./format.js";
import { live } from "./live.js";
import { sandboxTabs } from "./sandbox-tabs.js";
import { badge, card, empty, moment, quiet } from "./widgets.js";

/** @import { Measure } from "./charts.js" */
/** @import { Content } from "./dom.js" */
/** @import { Sample, Sandbox } from "./types.js" */

/** @param {Sandbox} sandbox */
function heading(sandbox) {
  return h(
    "header",
    { class: "heading" },
    h("h1", {}, nameOf(sandbox)),
    badge(sandbox.state),
    quiet(h("code", {}, sandbox.id)),
    actionButtons(sandbox),
  );
}

/** @param {Sandbox} sandbox */
function ending({ reason, detail, ended_at }) {
  return h("p", { class: "notice" }, "Ended ", moment(ended_at), `: ${reason}. `, detail);
}

/**
 * @param {Sandbox} sandbox
 * @param {Sample} [latest]
 */
function facts(sandbox, latest) {
  const disk = sandbox.disk_mb ? bytes(sandbox.disk_mb * MB) : undefined;
  /** @type {[string, Content][]} */
  const pairs = [
    ["Owner", ownerOf(sandbox)],
    ["Task", sandbox.task],
    ["Template", sandbox.template],
    [sandbox.runtime ? "Isolate" : "Machine", shapeOf(sandbox)],
    ["Disk", disk && latest ? `${bytes(latest.disk_used_bytes)} of ${disk}` : disk],
    ["CPU time", duration(sandbox.cpu_used_ms / 1000)],
    ["Created", moment(sandbox.created_at)],
    ["Expires", moment(sandbox.expires_at)],
    ["May reach", sandbox.network?.allow?.join(", ") || "nothing"],
    ["Workspaces", sandbox.workspaces?.map(({ name }) => name).join(", ")],
    ...Object.entries(sandbox.metadata ?? {}),
  ];
  const items = pairs
    .filter(([, value]) => value)
    .map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));

  return h("dl", { class: "card facts" }, items);
}

/**
 * @param {Sample[]} samples
 * @param {Measure} measure
 */
function graphCard(samples, measure) {
  const latest = samples.at(-1);

  return card(
    measure.name,
    latest && h("strong", {}, measure.format(measure.value(latest))),
    latest ? graph(samples, measure) : empty("No samples yet."),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {string} id
 */
export function sandboxPage(signal, id) {
  const route = `/sandboxes/${id}`;
  /** @type {HTMLElement | undefined} */
  let tabs;

  const { element } = live(signal, {
    everyMs: 3000,
    load: () => Promise.all([get(route, signal), get(`${route}/samples`, signal)]),
    draw([sandbox, samples]) {
      const graphs = [CPU, MEMORY].map((measure) => graphCard(samples, measure));

      // Outside what is drawn again, as the terminal lives in them.
      if (!tabs) element.append((tabs = sandboxTabs(signal, sandbox)));
      return [
        heading(sandbox),
        facts(sandbox, samples.at(-1)),
        sandbox.state === "ended" ? ending(sandbox) : h("div", { class: "pair" }, graphs),
      ];
    },
  });
  return element;
}
