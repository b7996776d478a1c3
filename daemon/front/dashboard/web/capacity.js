// How full the host and its pools are. A tenant sees only its own counts.

import { h } from "./dom.js";
import { MB, bytes, count, number, shapeOf } from "./format.js";
import { figure, gauge } from "./widgets.js";

/** @import { Pool, Sandbox, Status } from "./types.js" */

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} amount
 */
function sum(items, amount) {
  return items.reduce((total, item) => total + amount(item), 0);
}

/** @param {Pool[]} pools */
function poolFigure(pools) {
  const ready = sum(pools, (pool) => pool.ready);
  const size = sum(pools, (pool) => pool.size);
  const lines = pools.map((pool) =>
    h(
      "li",
      { title: shapeOf(pool) },
      h("span", {}, pool.tenant && `${pool.tenant}/`, pool.template),
      gauge(pool.ready, pool.size, "good"),
      `${pool.ready}/${pool.size}`,
    ),
  );

  return figure("Warm pool", number(ready), `of ${size} ready`, h("ul", { class: "pools" }, lines));
}

/**
 * @param {Status} status
 * @param {Sandbox[]} sandboxes
 */
export function capacityFigures({ capacity, isolates, pools }, sandboxes) {
  const running = sandboxes.filter(({ state, runtime }) => state === "running" && !runtime);
  const paused = sandboxes.filter(({ state }) => state === "paused");
  const reserved = capacity?.memory_reserved_mb ?? sum(running, (sandbox) => sandbox.memory_mb);
  const stored = sum(paused, (sandbox) => sandbox.stored_bytes ?? 0);
  const cpus = sum(running, (sandbox) => sandbox.cpus);

  return h(
    "div",
    { class: "figures" },
    figure(
      "Running",
      number(running.length),
      `${capacity ? `of ${number(capacity.sandboxes)}, ` : ""}on ${count(cpus, "vCPU")}`,
      capacity && gauge(running.length, capacity.sandboxes),
    ),
    figure(
      "Memory reserved",
      bytes(reserved * MB),
      capacity && `of ${bytes(capacity.memory_mb * MB)}`,
      capacity && gauge(reserved, capacity.memory_mb),
    ),
    isolates.running > 0 &&
      figure("Isolates", number(isolates.running), isolates.limit ? `of ${number(isolates.limit)}` : ""),
    pools && poolFigure(pools),
    figure("Paused", number(paused.length), `storing ${bytes(stored)}`),
  );
}

/**
 * The first is always in view.
 * @param {Status} status
 */
export function hostWarnings({ draining, warnings = [] }) {
  const [first, ...rest] = draining ? ["the host is draining", ...warnings] : warnings;

  if (rest.length === 0) return h("p", { class: "notice" }, first);
  return h(
    "details",
    { class: "notice" },
    h("summary", {}, h("b", {}, count(rest.length + 1, "warning")), " · ", first),
    rest.map((text) => h("p", {}, text)),
  );
}
