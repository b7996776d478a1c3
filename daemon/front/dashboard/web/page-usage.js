// What was used in a month, and what it costs.

import { get } from "./api.js";
import { dailyBars } from "./charts.js";
import { h } from "./dom.js";
import { bytes, duration, number, ownerOf } from "./format.js";
import { live } from "./live.js";
import { card, choice, figure, quiet, sandboxLink, table } from "./widgets.js";

/** @import { Usage } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/**
 * @typedef {object} Amount
 * @property {string} name
 * @property {(row: Usage) => number} of
 * @property {(value: number) => string} format
 */

/** @type {Amount[]} */
const AMOUNTS = [
  { name: "Time alive", of: (row) => row.alive_seconds, format: duration },
  { name: "CPU time", of: (row) => row.cpu_seconds, format: duration },
  {
    name: "Memory",
    of: (row) => row.memory_gb_seconds / 3600,
    format: (hours) => `${number(hours, 2)} GB·h`,
  },
  { name: "Stored", of: (row) => row.stored_bytes, format: bytes },
  { name: "Sent", of: (row) => row.sent_bytes, format: bytes },
];

/** @type {Record<string, Column<Usage>[]>} */
const GROUPS = {
  tenant: [],
  task: [["Task", ({ task }) => task, "long"]],
  sandbox: [["Sandbox", ({ sandbox: id, name }) => id && sandboxLink({ id, name })]],
};

/**
 * @param {Usage} [row] which has costs if the host has prices
 * @returns {Amount[]}
 */
function costs(row) {
  const format = (/** @type {number} */ cost) =>
    `${cost.toFixed(cost < 1 ? 3 : 2)} ${row?.currency ?? ""}`;

  if (row?.cost_by_lifetime === undefined) return [];
  return [
    { name: "Lifetime cost", of: (each) => each.cost_by_lifetime ?? 0, format },
    { name: "Active CPU cost", of: (each) => each.cost_by_active_cpu ?? 0, format },
  ];
}

/**
 * As YYYY-MM-DD, in UTC.
 * @param {number} monthsAgo
 */
function daysOfMonth(monthsAgo) {
  const now = new Date();
  const dayAt = (/** @type {number} */ month, /** @type {number} */ day) =>
    new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - monthsAgo + month, day));
  const length = dayAt(1, 0).getUTCDate();

  return Array.from({ length }, (_, i) => dayAt(0, i + 1).toISOString().slice(0, 10));
}

/**
 * @param {AbortSignal} signal
 * @param {number} monthsAgo
 * @param {string} by
 */
async function load(signal, monthsAgo, by) {
  const days = daysOfMonth(monthsAgo);
  const period = { since: days[0], until: daysOfMonth(monthsAgo - 1)[0] };
  /** @type {Usage[][]} */
  const [rows, daily] = await Promise.all([
    get("/usage", signal, { ...period, by }),
    get("/usage", signal, { ...period, per: "day" }),
  ]);
  const secondsOn = (/** @type {string} */ day) =>
    total(
      daily.filter((row) => row.period === day),
      AMOUNTS[0],
    );

  return {
    by,
    rows: rows.sort((a, b) => b.alive_seconds - a.alive_seconds),
    days: days.map((day) => ({ day, seconds: secondsOn(day) })),
  };
}

/**
 * @param {Usage[]} rows
 * @param {Amount} amount
 */
function total(rows, amount) {
  return rows.reduce((sum, row) => sum + amount.of(row), 0);
}

/**
 * @param {Amount} amount
 * @returns {Column<Usage>}
 */
function column({ name, of, format }) {
  return [name, (row) => format(of(row)), "number"];
}

/** @param {AbortSignal} signal */
export function usagePage(signal) {
  const months = ["this month", "last month"];
  const asked = { month: months[0], by: "tenant" };

  /**
   * @param {keyof typeof asked} name
   * @param {string[]} words
   */
  function chooser(name, words) {
    return choice(words, asked[name], (word) => {
      asked[name] = word;
      part.reload();
    });
  }

  const part = live(signal, {
    everyMs: 30_000,
    load: () => load(signal, months.indexOf(asked.month), asked.by),
    draw({ by, rows, days }) {
      const amounts = [...AMOUNTS, ...costs(rows[0])];
      const sums = amounts.map((amount) => figure(amount.name, amount.format(total(rows, amount))));

      return [
        h("header", { class: "heading" }, h("h1", {}, "Usage"), chooser("month", months)),
        h("div", { class: "figures narrow" }, sums),
        card("Time alive", quiet("each day, in UTC"), dailyBars(days)),
        card(
          `By ${by}`,
          chooser("by", Object.keys(GROUPS)),
          table(rows, [...GROUPS[by], ["Owner", ownerOf], ...amounts.map(column)], "Nothing."),
        ),
      ];
    },
  });
  return part.element;
}
