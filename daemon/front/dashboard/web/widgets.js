// The small pieces that pages are made of. widgets.css has their looks.

import { h } from "./dom.js";
import { nameOf, number, relative } from "./format.js";

/** @import { Content } from "./dom.js" */
/** @import { Sandbox } from "./types.js" */

const MAX_ROWS = 200;

/**
 * @param {Content} title
 * @param {Content} aside what stands at the other end of the title's line
 * @param {Content[]} contents
 */
export function card(title, aside, ...contents) {
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), ...contents);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string} [remark]
 * @param {Content} [below]
 */
export function figure(label, value, remark, below) {
  return h(
    "section",
    { class: "card figure" },
    h("h2", {}, label),
    h("p", {}, h("strong", {}, value), " ", quiet(remark)),
    below,
  );
}

/**
 * @template T
 * @typedef {[heading: string, cell: (row: T) => Content, className?: string]} Column
 */

/**
 * @template T
 * @param {T[]} rows
 * @param {Column<T>[]} columns
 * @param {string} whenEmpty
 */
export function table(rows, columns, whenEmpty) {
  const headings = columns.map(([heading, , style]) => h("th", { class: style }, heading));
  const cells = (/** @type {T} */ row) =>
    columns.map(([, cell, style]) => h("td", { class: style }, cell(row)));
  const lines = rows.slice(0, MAX_ROWS).map((row) => h("tr", {}, cells(row)));

  if (rows.length === 0) return empty(whenEmpty);
  return h(
    "div",
    { class: "scroll" },
    h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, lines)),
    rows.length > MAX_ROWS && empty(`${number(rows.length - MAX_ROWS)} more are not shown.`),
  );
}

/** @param {Content[]} contents */
export function empty(...contents) {
  return h("p", { class: "empty" }, ...contents);
}

/** @param {Content} content */
export function quiet(content) {
  return h("span", { class: "quiet" }, content);
}

/**
 * @param {Content} first
 * @param {Content} second
 */
export function twoLines(first, second) {
  return [h("div", {}, first), h("small", {}, second)];
}

/** @param {string} word a state, a change or a reason, by which the style sheet colours it */
export function badge(word) {
  return h("span", { class: "badge", "data-word": word }, word);
}

/**
 * @param {number} value
 * @param {number} max
 * @param {string} [className]
 */
export function gauge(value, max, className) {
  return h("progress", { value, max: max || 1, class: className });
}

/** @param {string} [time] */
export function moment(time) {
  return time && h("time", { title: new Date(time).toLocaleString() }, relative(time));
}

/** @param {Pick<Sandbox, "id" | "name">} sandbox */
export function sandboxLink(sandbox) {
  return h("a", { href: `#/sandboxes/${sandbox.id}` }, nameOf(sandbox));
}

/**
 * A row of buttons, of which one is pressed.
 * @param {string[]} words
 * @param {string} chosen
 * @param {(word: string) => void} choose
 */
export function choice(words, chosen, choose) {
  const button = (/** @type {string} */ word) =>
    h(
      "button",
      { value: word, "aria-pressed": String(word === chosen), onclick: () => choose(word) },
      word,
    );

  return h("div", { class: "choice", role: "group" }, words.map(button));
}
