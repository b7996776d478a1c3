// One workspace's history, beside what the chosen version changed.

import { get } from "./api.js";
import { drawDiff, loadDiff } from "./diff.js";
import { h } from "./dom.js";
import { bytes, count, ownerOf } from "./format.js";
import { live } from "./live.js";
import { badge, card, empty, moment, quiet, sandboxLink } from "./widgets.js";

/** @import { Version, Workspace } from "./types.js" */

const PAGE = 30;
const LISTED_CHANGES = 5;

/** @param {Workspace} workspace */
function heading(workspace) {
  const { name, files } = workspace;
  const about = [ownerOf(workspace), count(files, "file"), bytes(workspace.bytes)];

  return h("header", { class: "heading" }, h("h1", {}, name), quiet(about.join(" · ")));
}

/**
 * @param {Version} version
 * @param {boolean} isChosen
 * @param {() => void} choose
 */
function entry(version, isChosen, choose) {
  const { sandbox, task, step, changes, changed, conflicts = [] } = version;
  const line = (/** @type {string} */ word, /** @type {string} */ path) =>
    h("div", {}, badge(word), " ", h("code", {}, path));
  const labels = [task, step].filter(Boolean).map((label) => ` · ${label}`);
  const origin = sandbox && [" · ", sandboxLink({ id: sandbox })];

  return h(
    "li",
    { value: version.version },
    h("button", { "aria-pressed": String(isChosen), onclick: choose }, `v${version.version}`),
    h(
      "div",
      {},
      h("code", { class: "command" }, version.command ?? version.cause),
      h("small", {}, moment(version.time), labels, origin),
      conflicts.map(({ path }) => line("conflict", path)),
      changes.slice(0, LISTED_CHANGES).map(({ change, path }) => line(change, path)),
      changed > LISTED_CHANGES && quiet(`and ${count(changed - LISTED_CHANGES, "more change")}`),
    ),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {string} id
 */
export function workspacePage(signal, id) {
  const route = `/workspaces/${id}`;
  /** @type {number | undefined} */
  let before;
  let chosen = 0;

  /** @param {number} version */
  function choose(version) {
    chosen = version;
    log.redraw();
    diff.reload();
  }

  /**
   * @param {string} label
   * @param {number} [start]
   */
  function turnButton(label, start) {
    const turn = () => {
      before = start;
      log.reload();
    };

    return h("button", { value: start, onclick: turn }, label);
  }

  /** @param {Version[]} versions */
  function drawHistory(versions) {
    const entries = versions.map((each) =>
      entry(each, each.version === chosen, () => choose(each.version)),
    );
    const turns = [
      before !== undefined && turnButton("Newest"),
      versions.length === PAGE && turnButton("Older", versions[PAGE - 1].version),
    ];

    return card(
      "History",
      h("div", { class: "buttons" }, turns),
      entries.length ? h("ol", { class: "history" }, entries) : empty("No version to show."),
    );
  }

  const title = live(signal, { everyMs: 10_000, load: () => get(route, signal), draw: heading });
  const diff = live(signal, {
    load: () => Promise.all([chosen, chosen ? loadDiff(signal, route, chosen) : ""]),
    draw: ([version, text]) => version > 0 && card(`Version ${version}`, null, drawDiff(text)),
  });
  const log = live(signal, {
    everyMs: 10_000,
    async load() {
      const versions = await get(`${route}/versions`, signal, { before, limit: PAGE });

      if (!chosen && versions.length) choose(versions[0].version);
      return versions;
    },
    draw: drawHistory,
  });

  return [title.element, h("div", { class: "pair top" }, log.element, diff.element)];
}
