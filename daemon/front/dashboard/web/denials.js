// What the network's rules kept sandboxes from reaching.

import { getLines } from "./api.js";
import { h } from "./dom.js";
import { badge, moment, sandboxLink } from "./widgets.js";

/** @import { HostEvent, Sandbox } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/**
 * Newest first.
 * @param {AbortSignal} signal
 * @param {{last: number, since?: string, sandbox?: string}} query
 * @returns {Promise<HostEvent[]>}
 */
export async function loadDenials(signal, query) {
  return (await getLines("/events", signal, { type: "network.denied", ...query })).reverse();
}

/** @param {HostEvent} event */
function destinationOf({ details: { host = "", port } = {} }) {
  if (!port) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** @param {HostEvent} event */
function hintOf(event) {
  const { reason, hint } = event.details ?? {};

  return reason === "not_allowed" ? `to permit it: --allow ${destinationOf(event)}` : hint;
}

/** @type {Record<"when" | "destination" | "reason" | "hint", Column<HostEvent>>} */
export const DENIAL = {
  when: ["When", (event) => moment(event.time), "number"],
  destination: ["Destination", (event) => h("code", {}, destinationOf(event)), "long"],
  reason: ["Reason", (event) => badge(event.details?.reason?.replace("_", " ") ?? "denied")],
  hint: ["Hint", hintOf, "long quiet"],
};

/**
 * @param {Sandbox[]} sandboxes those whose names are known
 * @returns {Column<HostEvent>}
 */
export function sandboxColumn(sandboxes) {
  const names = new Map(sandboxes.map(({ id, name }) => [id, name]));

  return ["Sandbox", ({ sandbox: id }) => id && sandboxLink({ id, name: names.get(id) })];
}
