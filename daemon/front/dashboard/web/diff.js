// What one version of a workspace changed, line by line.

import { request } from "./api.js";
import { h } from "./dom.js";
import { empty } from "./widgets.js";

const MAX_CHARACTERS = 200_000;
const MAX_LINES = 3000;

/** @type {Record<string, string>} */
const KINDS = { "+": "added", "-": "deleted", "@": "hunk", " ": "same", "\\": "hunk" };

/**
 * Stops reading once it has more than is shown.
 * @param {AbortSignal} signal
 * @param {string} route of the workspace
 * @param {number} version
 */
export async function loadDiff(signal, route, version) {
  const { body } = await request("GET", `${route}/diff`, { signal, query: { to: version } });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";

  for (let piece; text.length <= MAX_CHARACTERS && (piece = (await reader?.read())?.value); ) {
    text += piece;
  }
  await reader?.cancel();
  return text;
}

/** @param {string} text a unified diff */
export function drawDiff(text) {
  const lines = text.slice(0, MAX_CHARACTERS).trimEnd().split(/\r?\n/);
  const isCut = text.length > MAX_CHARACTERS || lines.length > MAX_LINES;
  let isInHunk = false;

  /** @param {string} line */
  function drawLine(line) {
    isInHunk = line[0] === "@" || (isInHunk && line[0] in KINDS);
    return h("div", { class: isInHunk ? KINDS[line[0]] : "file" }, line);
  }

  if (!text) return empty("No file's contents changed.");
  return [
    h("pre", { class: "diff" }, lines.slice(0, MAX_LINES).map(drawLine)),
    isCut && empty("The rest is left out. “hutch workspace diff” prints all of it."),
  ];
}
