// What is shown without a credential.

import { keepCredential } from "./credential.js";
import { h } from "./dom.js";

/**
 * @param {() => void} signedIn
 * @param {string} [trouble] why the last credential was refused
 */
export function signInPage(signedIn, trouble) {
  const key = h("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "A key, as “hutch key create” prints it",
  });

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    keepCredential(key.value.trim());
    signedIn();
  }

  return h(
    "form",
    { class: "card sign-in", onsubmit: submit },
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "hutch"),
    h("p", { class: "notice bad", role: "alert" }, trouble),
    h("label", {}, "API key", key),
    h("button", { class: "primary" }, "Sign in"),
    h(
      "p",
      { class: "quiet" },
      "A key shows its own tenant. To see the whole host, run ",
      h("code", {}, "hutch dashboard"),
      " there and open the URL that it prints.",
    ),
  );
}
