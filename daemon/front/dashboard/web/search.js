// A box that narrows a list of sandboxes.

import { h } from "./dom.js";
import { ownerOf } from "./format.js";

/** @import { Sandbox } from "./types.js" */

/** @param {() => void} changed */
export function sandboxSearch(changed) {
  let words = [""];

  /** @param {Event} event */
  function read(event) {
    words = /** @type {HTMLInputElement} */ (event.target).value.toLowerCase().split(/\s+/);
    changed();
  }

  return {
    box: () =>
      h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: read }),

    /** @param {Sandbox} sandbox */
    matches(sandbox) {
      const { id, name, template, task, state, reason } = sandbox;
      const text = [id, name, ownerOf(sandbox), template, task, state, reason].join(" ");

      return words.every((word) => text.toLowerCase().includes(word));
    },
  };
}
