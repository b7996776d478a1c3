// The buttons that pause, resume and remove a sandbox.

import { request } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { messageOf, nameOf } from "./format.js";
import { announceChange } from "./live.js";

/** @import { Sandbox } from "./types.js" */

const ACTIONS = [
  { verb: "Pause", states: ["running"], method: "POST", path: "/pause" },
  { verb: "Resume", states: ["paused"], method: "POST", path: "/resume" },
  {
    verb: "Remove",
    states: ["running", "paused"],
    method: "DELETE",
    path: "",
    warning: "Its processes end, and its files are lost unless they are in a workspace.",
  },
];

/** The ids of the sandboxes for which a request is under way. */
const busy = new Set();

/**
 * @param {Sandbox} sandbox
 * @param {(typeof ACTIONS)[number]} action
 */
async function perform(sandbox, { verb, method, path, warning }) {
  const name = nameOf(sandbox);

  if (warning && (await ask(`${verb} ${name}?`, warning, ["Cancel", verb])) !== verb) return;
  busy.add(sandbox.id);
  announceChange();
  try {
    await request(method, `/sandboxes/${sandbox.id}${path}`);
  } catch (error) {
    ask(`Cannot ${verb.toLowerCase()} ${name}`, messageOf(error), ["Close"]);
  }
  busy.delete(sandbox.id);
  announceChange();
}

/** @param {Sandbox} sandbox */
export function actionButtons(sandbox) {
  // An isolate can only be removed.
  const possible = ACTIONS.filter(({ method }) => !sandbox.runtime || method === "DELETE");
  const buttons = possible.filter(({ states }) => states.includes(sandbox.state)).map((action) =>
    h(
      "button",
      {
        "aria-label": `${action.verb} ${nameOf(sandbox)}`,
        class: action.warning && "wary",
        disabled: busy.has(sandbox.id),
        onclick: () => perform(sandbox, action),
      },
      action.verb,
    ),
  );

  return h("div", { class: "buttons", "data-sandbox": sandbox.id }, buttons);
}
