// The list of workspaces.

import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, number, ownerOf } from "./format.js";
import { live } from "./live.js";
import { card, moment, table } from "./widgets.js";

/** @import { Workspace } from "./types.js" */

/** @param {Workspace[]} workspaces */
function workspaceTable(workspaces) {
  const changed = (/** @type {Workspace} */ { changed_at = "" }) => Date.parse(changed_at) || 0;

  return table(
    workspaces.sort((a, b) => changed(b) - changed(a)),
    [
      ["Workspace", ({ id, name }) => h("a", { href: `#/workspaces/${id}` }, name)],
      ["Owner", ownerOf],
      ["Version", ({ version }) => number(version), "number"],
      ["Files", ({ files }) => number(files), "number"],
      ["Size", (workspace) => bytes(workspace.bytes), "number"],
      ["With history", ({ stored_bytes }) => bytes(stored_bytes), "number"],
      ["Changed", ({ changed_at }) => moment(changed_at), "number"],
    ],
    "There is no workspace. “hutch workspace create NAME” makes one.",
  );
}

/** @param {AbortSignal} signal */
export function workspacesPage(signal) {
  return live(signal, {
    everyMs: 10_000,
    load: () => get("/workspaces", signal),
    draw: (workspaces) => card("Workspaces", null, workspaceTable(workspaces)),
  }).element;
}
