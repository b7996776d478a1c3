// The latest denials of all sandboxes.

import { get } from "./api.js";
import { DENIAL, loadDenials, sandboxColumn } from "./denials.js";
import { ownerOf } from "./format.js";
import { live } from "./live.js";
import { card, quiet, table } from "./widgets.js";

/** @param {AbortSignal} signal */
export function networkPage(signal) {
  const { destination, reason, hint, when } = DENIAL;

  return live(signal, {
    everyMs: 10_000,
    load: () =>
      Promise.all([
        loadDenials(signal, { last: 200, since: "24h" }),
        get("/sandboxes", signal, { all: true }),
      ]),
    draw: ([denials, sandboxes]) =>
      card(
        "Network denials",
        quiet("the latest 200 of the last 24 hours"),
        table(
          denials,
          [sandboxColumn(sandboxes), ["Owner", ownerOf], destination, reason, hint, when],
          "Nothing was denied.",
        ),
      ),
  }).element;
}
