// Questions and bad news that need the reader's attention.

import { h } from "./dom.js";

/**
 * Resolves to the button that was pressed, or to "" after Escape. The first button has the focus.
 * @param {string} title
 * @param {string} text
 * @param {string[]} buttons
 * @returns {Promise<string>}
 */
export function ask(title, text, buttons) {
  const button = (/** @type {string} */ value, /** @type {number} */ i) =>
    h("button", { value, class: i > 0 && "danger", onclick: () => dialog.close(value) }, value);
  const dialog = h(
    "dialog",
    { class: "card" },
    h("h2", {}, title),
    h("p", {}, text),
    h("div", { class: "buttons" }, buttons.map(button)),
  );

  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}
