// Makes every stack trace name the user's files and lines, and leaves out the shim's frames.
import { HOOKS } from "./rewrite.js";
import { SourceMap } from "./source-map.js";

/**
 * @typedef {import("./source-map.js").Place} Place
 * @typedef {import("./rewrite.js").Rewrite} Rewrite
 * @typedef {{file: string, map?: SourceMap, rewrite?: Rewrite}} Source
 */

const { eval: evaluate, reportError } = globalThis;
const SHIM_URL = new URL(".", import.meta.url).href;
const NEWLINES = /\r\n|[\n\r\u2028\u2029]/g;

/** By the name under which V8 knows each. @type {Map<string, Source>} */
const sources = new Map();

/** @type {(url: string, file: string, map?: string, rewrite?: Rewrite) => Source} */
export function addSource(url, file, map, rewrite) {
  const source = { file, map: map ? new SourceMap(map) : undefined, rewrite };
  sources.set(url, source);
  return source;
}

/** @type {(text: string) => number[]} */
const lineStarts = (text) => [0, ...[...text.matchAll(NEWLINES)].map((m) => m.index + m[0].length)];

/** @type {(file: string, code: string, offset: number) => Place} */
function placeAt(file, code, offset) {
  const starts = lineStarts(code.slice(0, offset));
  return { file, line: starts.length, column: offset - starts[starts.length - 1] + 1 };
}

/** @type {(source: Source, place: Place) => string | undefined} */
function describePlace({ map }, generated) {
  const place = map ? map.find(generated) : generated;
  return place && `${place.file}:${place.line}:${place.column}`;
}

/** @type {(site: NodeJS.CallSite, source: Source) => string | undefined} */
function describeFrame(site, source) {
  const { file, rewrite } = source;
  const place = describePlace(
    source,
    rewrite
      ? placeAt(file, rewrite.code, rewrite.origin(site.getPosition()))
      : { file, line: site.getLineNumber() ?? 1, column: site.getColumnNumber() ?? 1 },
  );
  const name = site.getFunctionName();
  const prefix = site.isAsync() ? "async " : site.isConstructor() ? "new " : "";
  // V8 calls all of the nameless functions in evaluated code "eval".
  return place && prefix + (name && name !== "eval" ? `${name} (${place})` : place);
}

/** @type {(error: Error, sites: NodeJS.CallSite[]) => string} */
export function prepareStackTrace(error, sites) {
  const frames = [];
  // A frame of the engine's own is shown if the user's code has called it.
  let isUsers = false;
  for (const site of sites.toReversed()) {
    const url = site.getScriptNameOrSourceURL() ?? "";
    const source = sources.get(url);
    if (source || url.startsWith(SHIM_URL)) isUsers = source !== undefined;
    if (isUsers) frames.unshift(source ? describeFrame(site, source) : String(site));
  }
  return [Error.prototype.toString.call(error), ...frames.filter(Boolean)].join("\n    at ");
}

/** Gets the next "error" event, in place of everyone else. @type {ErrorEvent[] | undefined} */
let probe;

/** @param {ErrorEvent} event */
export function takeProbe(event) {
  if (!probe) return false;
  event.stopImmediatePropagation();
  event.preventDefault();
  probe.push(event);
  return true;
}

/**
 * A syntax error's stack lacks its place, which V8 tells only in an "error" event.
 * @param {unknown} error
 */
function locate(error) {
  probe = [];
  reportError(error);
  const [{ filename, lineno, colno }] = probe;
  probe = undefined;
  return { url: filename, line: lineno, column: colno + 1 };
}

/** @type {(message: string, source: Source, place: Place) => SyntaxError} */
function syntaxError(message, source, place) {
  const stack = `SyntaxError: ${message}\n    at ${describePlace(source, place) ?? source.file}`;
  return Object.assign(new SyntaxError(message), { stack });
}

/**
 * ERROR, or one with a place if it says that a module could not be parsed.
 * @param {unknown} error
 */
export function withPlace(error) {
  if (!(error instanceof SyntaxError) || error.stack?.includes("\n    at ")) return error;

  const { url, line, column } = locate(error);
  const source = sources.get(url);
  return source ? syntaxError(error.message, source, { file: source.file, line, column }) : error;
}

/** Its functions still become globals. @type {(text: string, scope: object) => unknown} */
function evaluateWithin(text, scope) {
  const hooks = Reflect.get(globalThis, HOOKS);
  hooks.scope = scope;
  return evaluate(`with (${HOOKS}.scope) eval(${JSON.stringify(text)})`);
}

/**
 * Evaluates rewritten code, which runs none of the user's. SCOPE's members hide globals.
 * @type {(rewrite: Rewrite, file: string, map?: string, scope?: object) => any}
 */
export function compile(rewrite, file, map, scope) {
  const { code, text, outline } = rewrite;
  const url = `hutch:${sources.size}`;
  const source = addSource(url, file, map, rewrite);
  const failure = (/** @type {string} */ message, /** @type {number} */ offset) =>
    syntaxError(message, source, placeAt(file, code, offset));

  // Such a bracket would close the function around the code.
  if (outline.end < code.length)
    throw failure(`Unexpected token '${code[outline.end]}'`, outline.end);
  try {
    const named = `${text}\n//# sourceURL=${url}`;
    return scope ? evaluateWithin(named, scope) : evaluate(named);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const { line, column } = locate(error);
    const offset = rewrite.origin((lineStarts(text)[line - 1] ?? text.length) + column - 1);
    if (offset < code.length) throw failure(error.message, offset);
    throw failure("Unexpected end of input", code.trimEnd().length);
  }
}
