// Turns a script or a cell into an async function. A module may do no I/O while workerd evaluates
// it, but a function may.
import { outline } from "./outline.js";

/**
 * @typedef {import("./outline.js").Statement} Statement
 * @typedef {{at: number, from: number, isCopy: boolean}} Piece new text AT that comes FROM the old
 */

/** The global through which rewritten code reaches the shim. */
export const HOOKS = "__hutch";

/** New text that remembers where in the user's code each piece of it comes from. */
export class Rewrite {
  text = "";
  /** @type {Piece[]} */
  #pieces = [];
  /** @type {{start: number, end: number, text: string}[]} */
  #edits = [];

  /** @param {string} code */
  constructor(code) {
    this.code = code.replace(/^\ufeff/, "").replace(/^#!/, "//");
    this.outline = outline(this.code);
    for (const [start, end] of this.outline.metas) this.edit(start, end, `${HOOKS}.meta`);
    for (const at of this.outline.imports) this.edit(at, at + "import".length, `${HOOKS}.import`);
  }

  /**
   * Has copy() put TEXT in place of that range.
   * @type {(start: number, end: number, text: string) => void}
   */
  edit(start, end, text) {
    this.#edits.push({ start, end, text });
  }

  /** @type {(text: string, from: number) => void} */
  add(text, from) {
    this.#pieces.push({ at: this.text.length, from, isCopy: false });
    this.text += text;
  }

  /**
   * Adds that range, with the edits in it. Those are used up, so that an insertion where two ranges
   * meet comes only once.
   * @type {(start: number, end: number) => void}
   */
  copy(start, end) {
    const edits = this.#edits.sort((a, b) => a.start - b.start || a.end - b.end);
    let at = start;
    this.#edits = [];
    for (const edit of edits) {
      if (edit.start < at || edit.end > end) {
        this.#edits.push(edit);
        continue;
      }
      this.#keep(at, edit.start);
      this.add(edit.text, edit.start);
      at = edit.end;
    }
    this.#keep(at, end);
  }

  /** @type {(start: number, end: number) => void} */
  #keep(start, end) {
    this.#pieces.push({ at: this.text.length, from: start, isCopy: true });
    this.text += this.code.slice(start, end);
  }

  /** The offset in the user's code for one in the new text. @param {number} offset */
  origin(offset) {
    const piece = this.#pieces.findLast(({ at }) => at <= offset) ?? this.#pieces[0];
    return piece.from + (piece.isCopy ? offset - piece.at : 0);
  }
}

/** An import, as an assignment. @type {(statement: Statement) => string} */
function importing({ specifier, bindings = [] }) {
  const locals = bindings.map(({ local }) => local);
  const imported = bindings.map(({ imported }) => imported);
  return `[${locals}] = await ${HOOKS}.load(${specifier}, [${imported}]);`;
}

/** @type {(rewrite: Rewrite, statement: Statement) => void} */
function dropExport(rewrite, { kind, exportAt, start, end }) {
  if (exportAt !== undefined) rewrite.edit(exportAt, kind === "exports" ? end : start, ";");
}

/** @type {(rewrite: Rewrite, statement: Statement, prefix: string) => void} */
function wrap(rewrite, { start, end }, prefix) {
  rewrite.edit(start, start, prefix);
  rewrite.edit(end, end, ";");
}

/**
 * The new text is a function of CommonJS's variables. That returns the async function, which
 * returns the default export. Being nested, it may declare those names again.
 * @param {string} code
 * @param {boolean} isModule even if it has no imports or exports
 */
export function rewriteScript(code, isModule) {
  const rewrite = new Rewrite(code);
  const { statements } = rewrite.outline;
  const imports = statements.filter(({ kind }) => kind === "import");
  const exports = statements.filter(({ exportAt }) => exportAt !== undefined);
  const mode = isModule || imports.length + exports.length > 0 ? '"use strict";' : "";
  let exported = "";

  rewrite.add(`(function (exports, require, module, __filename, __dirname) {`, 0);
  rewrite.add(`return async () => {${mode}`, 0);
  for (const statement of imports) {
    rewrite.add(`const ${importing(statement)}`, statement.start);
    rewrite.edit(statement.start, statement.end, ";");
  }
  for (const statement of exports) {
    const { kind, name, isDefault } = statement;
    dropExport(rewrite, statement);
    if (isDefault || kind === "exports") exported = name ?? exported;
    if (!isDefault || name) continue;
    exported = `${HOOKS}_default`;
    wrap(rewrite, statement, `const ${exported} = `);
  }
  rewrite.copy(0, rewrite.code.length);
  rewrite.add(`\n;return ${exported}}})`, rewrite.code.length);
  return rewrite;
}

/**
 * `0,` lets a statement start with a pattern, and keeps it from continuing the line before.
 * @type {(rewrite: Rewrite, variables: import("./outline.js").Variables) => void}
 */
function assignInstead(rewrite, { keyword, bare, openEnd, isInLoop }) {
  rewrite.edit(keyword.start, keyword.end, isInLoop ? "" : "0,");
  if (keyword.text !== "var") bare.forEach((at) => rewrite.edit(at, at, " = void 0"));
  if (openEnd && !isInLoop) rewrite.edit(openEnd, openEnd, ";");
}

/**
 * Returns the names that the statement now assigns to.
 * @type {(rewrite: Rewrite, statement: Statement, isLast: boolean) => string[]}
 */
function editStatement(rewrite, statement, isLast) {
  const { kind, name, start, end, bindings = [] } = statement;
  dropExport(rewrite, statement);
  if (kind === "class" && name) {
    wrap(rewrite, statement, `${name} = `);
    return [name];
  }
  if (kind === "import") rewrite.edit(start, end, `0,${importing(statement)}`);
  else if (kind === "expression" && isLast) rewrite.edit(start, start, "return ");
  else if (statement.isDefault && !name) wrap(rewrite, statement, "0,");
  return bindings.map(({ local }) => local);
}

/**
 * The new text declares the cell's `functions` as globals. Its value is the async function, which
 * assigns to the globals `names` and returns the value of the cell's last expression.
 * @param {string} code
 */
export function rewriteCell(code) {
  const rewrite = new Rewrite(code);
  const { statements, variables } = rewrite.outline;
  const functions = statements.filter(({ kind, name }) => kind === "function" && name);
  // TypeScript may end a module with an empty export.
  const last = statements.findLast(({ kind }) => kind !== "exports");
  const names = variables.flatMap(({ names }) => names);
  let at = 0;

  for (const each of variables) assignInstead(rewrite, each);
  for (const each of statements) names.push(...editStatement(rewrite, each, each === last));
  rewrite.add("(async () => {", 0);
  for (const { start, end } of functions) {
    rewrite.copy(at, start);
    rewrite.add(";", start);
    at = end;
  }
  rewrite.copy(at, rewrite.code.length);
  rewrite.add("\n});", rewrite.code.length);
  for (const { start, end } of functions) rewrite.copy(start, end);
  return { rewrite, names, functions: functions.map(({ name }) => String(name)) };
}
