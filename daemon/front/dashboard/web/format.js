// Numbers, times and names in words.

/** @import { Sandbox } from "./types.js" */

export const MB = 1024 * 1024;

/**
 * @param {number} value
 * @param {number} [decimals] at most
 */
export function number(value, decimals = 0) {
  return value.toLocaleString("en", { maximumFractionDigits: decimals });
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function percent(value) {
  return `${number(value)}%`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KB", "MB", "GB", "TB"];

  for (; value >= 1024 && units.length > 1; units.shift()) value /= 1024;
  return `${number(value, value < 10 ? 1 : 0)} ${units[0]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);

  if (hours >= 48) return `${number(Math.floor(hours / 24))} d ${hours % 24} h`;
  if (hours >= 1) return `${hours} h ${minutes % 60} min`;
  if (minutes >= 2) return `${minutes} min`;
  return `${number(Math.max(seconds, 0), seconds < 10 ? 1 : 0)} s`;
}

/** @param {string} time such as "3 min ago" or "in 20 s" */
export function relative(time) {
  const seconds = Math.round((Date.parse(time) - Date.now()) / 1000);

  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(Math.abs(seconds))} ago`;
}

/** @param {string} id */
export function shortId(id) {
  return id.slice(0, 12);
}

/** @param {Pick<Sandbox, "id" | "name">} sandbox */
export function nameOf(sandbox) {
  return sandbox.name ?? shortId(sandbox.id);
}

/** @param {{tenant?: string}} thing */
export function ownerOf(thing) {
  return thing.tenant ?? "operator";
}

/** @param {{cpus: number, memory_mb: number}} machine */
export function shapeOf(machine) {
  return `${count(machine.cpus, "vCPU")}, ${bytes(machine.memory_mb * MB)}`;
}

/** @param {unknown} error */
export function messageOf(error) {
  // That is how fetch() reports a lost connection.
  if (error instanceof TypeError) return `hutchd does not answer (${error.message})`;
  return error instanceof Error ? error.message : String(error);
}
