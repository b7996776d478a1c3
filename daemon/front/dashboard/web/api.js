// Requests to /v1.

import { credential, signOut } from "./credential.js";

export class ApiError extends Error {
  /** @param {{code: string, message: string}} body */
  constructor(body) {
    super(body.message);
    this.code = body.code;
  }
}

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {object} [json]
 * @property {string} [text]
 * @property {AbortSignal} [signal]
 * @property {boolean} [keepalive] lets the request outlive the page
 */

/**
 * @param {string} method
 * @param {string} route what follows /v1
 * @param {Options} [options]
 */
export async function request(method, route, { query = {}, json, text, ...rest } = {}) {
  const url = new URL(`../v1${route}`, location.href);
  const shown = credential();

  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }

  const response = await fetch(url, {
    method,
    headers: { Authorization: `Bearer ${shown}` },
    body: json ? JSON.stringify(json) : text,
    cache: "no-store",
    ...rest,
  });
  if (response.ok) return response;

  const error = new ApiError(await response.json());
  if (response.status === 401 && shown && shown === credential()) signOut(error.message);
  throw error;
}

/**
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {Options["query"]} [query]
 */
export async function get(route, signal, query) {
  return (await request("GET", route, { signal, query })).json();
}

/**
 * The same for an answer in JSON Lines.
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {Options["query"]} [query]
 */
export async function getLines(route, signal, query) {
  const text = await (await request("GET", route, { signal, query })).text();
  const lines = text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

  if (lines.at(-1)?.error) throw new ApiError(lines.at(-1).error);
  return lines;
}
