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

/**
 * As a rule would name it.
 * @param {HostEvent} event
 */
function destinationOf({ details: { host = "", port, method, path = "" } = {} }) {
  if (!port) return host;

  const server = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
  return method ? `${method} ${server}${path}` : server;
}

/** @param {HostEvent} event */
function hintOf(event) {
  const { reason, hint, method } = event.details ?? {};
  const rule = method ? `'${destinationOf(event)}'` : destinationOf(event);

  return hint ?? (reason === "not_allowed" ? `to permit it: --allow ${rule}` : undefined);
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
