// Shows the page that the address names: #/SECTION or #/SECTION/ID.

import { get } from "./api.js";
import { credential, signOut, takeTokenFromAddress } from "./credential.js";
import { h } from "./dom.js";
import { ownerOf } from "./format.js";
import { live } from "./live.js";
import { endedPage } from "./page-ended.js";
import { networkPage } from "./page-network.js";
import { overviewPage } from "./page-overview.js";
import { sandboxPage } from "./page-sandbox.js";
import { signInPage } from "./page-sign-in.js";
import { usagePage } from "./page-usage.js";
import { workspacePage } from "./page-workspace.js";
import { workspacesPage } from "./page-workspaces.js";
import { quiet } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Status } from "./types.js" */

/**
 * A page works until its signal is aborted.
 * @typedef {object} Section
 * @property {string} name
 * @property {string} title
 * @property {(signal: AbortSignal) => Content} page
 * @property {(signal: AbortSignal, id: string) => Content} [itemPage]
 */

/** @type {Section[]} */
const SECTIONS = [
  { name: "sandboxes", title: "Sandboxes", page: overviewPage, itemPage: sandboxPage },
  { name: "ended", title: "Ended", page: endedPage },
  { name: "network", title: "Network", page: networkPage },
  { name: "workspaces", title: "Workspaces", page: workspacesPage, itemPage: workspacePage },
  { name: "usage", title: "Usage", page: usagePage },
];

let showing = new AbortController();

/** The page goes first, as it needs the credential to end its shell. */
function leave() {
  showing.abort();
  signOut();
}

/**
 * @param {Section} current
 * @param {AbortSignal} signal
 */
function masthead(current, signal) {
  const links = SECTIONS.map(({ name, title }) =>
    h("a", { href: `#/${name}`, "aria-current": name === current.name && "page" }, title),
  );
  const who = live(signal, {
    load: () => get("/status", signal).catch(() => undefined),
    draw: (/** @type {Status | undefined} */ status) =>
      status && quiet(`${ownerOf(status)} · ${status.version} · ${status.accelerator}`),
  });

  return h(
    "header",
    { class: "masthead" },
    h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "hutch"),
    h("nav", {}, links),
    who.element,
    h("button", { onclick: leave }, "Sign out"),
  );
}

/** @param {string} [trouble] why the last credential was refused */
function show(trouble) {
  showing.abort();
  showing = new AbortController();
  takeTokenFromAddress();

  // The id goes into routes, and anyone can write a link.
  const [, name, id] = /^#\/(\w+)(?:\/(\w[\w.-]*))?$/.exec(location.hash) ?? [];
  const section = SECTIONS.find((each) => each.name === name) ?? SECTIONS[0];
  const { signal } = showing;

  if (credential()) {
    const page = id && section.itemPage ? section.itemPage(signal, id) : section.page(signal);

    document.title = `${section.title} · hutch`;
    document.body.replaceChildren(masthead(section, signal), h("main", { class: "stack" }, page));
  } else {
    document.body.replaceChildren(signInPage(show, trouble));
    document.querySelector("input")?.focus();
  }
}

addEventListener("hashchange", () => show());
addEventListener("signedout", (event) => show(/** @type {CustomEvent} */ (event).detail));
show();
