// The sandboxes that have ended, and why.

import { get } from "./api.js";
import { h } from "./dom.js";
import { END, endedOf } from "./ends.js";
import { duration, number, ownerOf } from "./format.js";
import { live } from "./live.js";
import { sandboxSearch } from "./search.js";
import { card, figure, gauge, table } from "./widgets.js";

/** @import { Sandbox } from "./types.js" */

/** @param {Sandbox[]} ended */
function tally(ended) {
  const counts = new Map();

  for (const { reason } of ended) counts.set(reason, (counts.get(reason) ?? 0) + 1);
  return [...counts]
    .sort(([, a], [, b]) => b - a)
    .map(([reason, n]) => figure(reason, number(n), `of ${ended.length}`, gauge(n, ended.length)));
}

/** @param {Sandbox[]} ended */
function endTable(ended) {
  const lifetime = (/** @type {Sandbox} */ { created_at, ended_at = "" }) =>
    duration((Date.parse(ended_at) - Date.parse(created_at)) / 1000);

  return table(
    ended,
    [
      END.sandbox,
      ["Owner", ownerOf],
      ["Template", ({ template }) => template],
      END.reason,
      END.detail,
      ["Lived", lifetime, "number"],
      END.when,
    ],
    "No ended sandbox to show.",
  );
}

/** @param {AbortSignal} signal */
export function endedPage(signal) {
  const search = sandboxSearch(() => part.redraw());
  const part = live(signal, {
    everyMs: 10_000,
    load: async () => endedOf(await get("/sandboxes", signal, { all: true })),
    draw: (ended) => [
      h("div", { class: "figures" }, tally(ended)),
      card("Ended sandboxes", search.box(), endTable(ended.filter(search.matches))),
    ],
  });

  return part.element;
}
