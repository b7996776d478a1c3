// Why sandboxes ended.

import { badge, moment, sandboxLink } from "./widgets.js";

/** @import { Sandbox } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/**
 * Those that have ended, the latest first.
 * @param {Sandbox[]} sandboxes
 */
export function endedOf(sandboxes) {
  const end = (/** @type {Sandbox} */ sandbox) => Date.parse(sandbox.ended_at ?? "");

  return sandboxes.filter(({ state }) => state === "ended").sort((a, b) => end(b) - end(a));
}

/** @type {Record<"sandbox" | "reason" | "detail" | "when", Column<Sandbox>>} */
export const END = {
  sandbox: ["Sandbox", sandboxLink],
  reason: ["Reason", ({ reason }) => reason && badge(reason)],
  detail: ["What happened", ({ detail }) => detail, "long quiet"],
  when: ["Ended", ({ ended_at }) => moment(ended_at), "number"],
};
