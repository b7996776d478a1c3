// The first page: the host, its sandboxes, and what went wrong lately.

import { actionButtons } from "./actions.js";
import { get } from "./api.js";
import { capacityFigures, hostWarnings } from "./capacity.js";
import { CPU, MEMORY, sparkline } from "./charts.js";
import { DENIAL, loadDenials, sandboxColumn } from "./denials.js";
import { h } from "./dom.js";
import { END, endedOf } from "./ends.js";
import { ownerOf, shapeOf } from "./format.js";
import { live } from "./live.js";
import { sandboxSearch } from "./search.js";
import { badge, card, moment, sandboxLink, table, twoLines } from "./widgets.js";

/** @import { Sample, Sandbox } from "./types.js" */

const RECENT = 4;

/**
 * @param {Sandbox[]} sandboxes
 * @param {Record<string, Sample[]>} samples
 */
function sandboxTable(sandboxes, samples) {
  const affair = (/** @type {Sandbox} */ sandbox) =>
    [ownerOf(sandbox), sandbox.task].filter(Boolean).join(" · ");

  return table(
    sandboxes,
    [
      ["Sandbox", (sandbox) => twoLines(sandboxLink(sandbox), affair(sandbox)), "long"],
      ["State", ({ state }) => badge(state)],
      ["Template", (sandbox) => twoLines(sandbox.template, shapeOf(sandbox))],
      ["CPU", ({ id }) => sparkline(samples[id], CPU)],
      ["Memory", ({ id }) => sparkline(samples[id], MEMORY)],
      ["Expires", ({ expires_at }) => moment(expires_at), "number"],
      ["", actionButtons],
    ],
    "No sandbox to show. “hutch create” makes one.",
  );
}

/** @param {AbortSignal} signal */
function present(signal) {
  const search = sandboxSearch(() => part.redraw());
  const part = live(signal, {
    everyMs: 3000,
    load: () =>
      Promise.all([
        get("/status", signal),
        get("/sandboxes", signal),
        get("/samples", signal, { last: 24 }),
      ]),
    draw: ([status, sandboxes, samples]) => [
      hostWarnings(status),
      capacityFigures(status, sandboxes),
      card(
        "Sandboxes",
        search.box(),
        sandboxTable(sandboxes.filter(search.matches).reverse(), samples),
      ),
    ],
  });

  return part.element;
}

/** @param {AbortSignal} signal */
function past(signal) {
  const all = (/** @type {string} */ href) => h("a", { href }, "See all");

  return live(signal, {
    everyMs: 10_000,
    load: () =>
      Promise.all([
        get("/sandboxes", signal, { all: true }),
        loadDenials(signal, { last: RECENT, since: "1h" }),
      ]),
    draw: ([sandboxes, denials]) =>
      h(
        "div",
        { class: "pair" },
        card(
          "Ended lately",
          all("#/ended"),
          table(
            endedOf(sandboxes).slice(0, RECENT),
            [END.sandbox, END.reason, END.when],
            "No sandbox has ended.",
          ),
        ),
        card(
          "Network denials",
          all("#/network"),
          table(
            denials,
            [sandboxColumn(sandboxes), DENIAL.destination, DENIAL.when],
            "Nothing was denied in the last hour.",
          ),
        ),
      ),
  }).element;
}

/** @param {AbortSignal} signal */
export function overviewPage(signal) {
  return [present(signal), past(signal)];
}
