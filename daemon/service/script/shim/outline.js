// Finds a program's own statements and what they declare, and looks into no function or expression.
import { Scanner } from "./tokens.js";

/**
 * @typedef {import("./tokens.js").Token} Token
 *
 * @typedef {object} Variables one `var`, `let` or `const`
 * @property {Token} keyword
 * @property {string[]} names
 * @property {number[]} bare the ends of the names that get no value
 * @property {number} [openEnd] its end, if a new line stands for its semicolon
 * @property {boolean} isInLoop it starts the head of a `for`
 *
 * @typedef {object} Statement
 * @property {"expression" | "function" | "class" | "import" | "exports" | "other"} kind
 *   "exports" is a list of them, and declares nothing
 * @property {number} start which is after `export` or `export default`
 * @property {number} end
 * @property {number} [exportAt] where those words start
 * @property {boolean} [isDefault]
 * @property {string} [name] of a function or a class, or what a list exports as the default
 * @property {string} [specifier] of an import, with its quotes
 * @property {{imported: string, local: string}[]} [bindings] the first is a literal, such as "*"
 *
 * @typedef {Omit<Statement, "start" | "end">} Found
 */

/** @type {Found} */
const OTHER = { kind: "other" };

const WITH_HEAD = new Set(["catch", "if", "switch", "while", "with"]);
const WITH_BODY = new Set(["else", "finally", "try"]);
const JUMPS = new Set(["break", "continue", "debugger", "return", "throw"]);
const PREFIXES = new Set(["{", "++", "--", "!", "~", "@"]);

/** @type {(tokens: Token[]) => Token[][]} */
function splitAtCommas(tokens) {
  /** @type {Token[][]} */
  const parts = [[]];
  for (const token of tokens) {
    if (token.text === ",") parts.push([]);
    else parts[parts.length - 1].push(token);
  }
  return parts.filter((part) => part.length > 0);
}

/** @type {(token: Token) => string} */
const quoted = (token) => (token.kind === "string" ? token.text : `"${token.text}"`);

/** Reads the statements of one level of brackets. */
class Reader {
  #at = 0;

  /**
   * @param {Scanner} scanner
   * @param {Token[]} tokens
   * @param {Variables[]} variables gets those that belong to the whole program
   */
  constructor(scanner, tokens, variables) {
    this.scanner = scanner;
    this.tokens = tokens;
    this.variables = variables;
  }

  /** @param {boolean} isTop */
  statements(isTop) {
    /** @type {Statement[]} */
    const statements = [];
    while (this.#peek()) statements.push(this.#statement(isTop));
    return statements;
  }

  /** @returns {Token | undefined} */
  #peek(ahead = 0) {
    return this.tokens[this.#at + ahead];
  }

  /** @param {string} text */
  #take(text) {
    return this.#peek()?.text === text ? this.tokens[this.#at++] : undefined;
  }

  #end() {
    return this.tokens[Math.min(this.#at, this.tokens.length) - 1].end;
  }

  /** @param {Token} group */
  #inside(group) {
    return new Reader(this.scanner, this.scanner.scan(group.start + 1).tokens, this.variables);
  }

  /** @type {(isTop: boolean) => Statement} */
  #statement(isTop) {
    const exportAt = isTop && this.#peek(1) ? this.#take("export")?.start : undefined;
    const isExported = exportAt !== undefined;
    const isDefault = Boolean(isExported && this.#peek(1) && this.#take("default"));
    const { start, text } = this.tokens[this.#at];
    let found;
    if (isDefault) found = this.#definition() ?? this.#simple("expression");
    else if (isExported && (text === "{" || text === "*")) found = this.#exports();
    else found = this.#definition() ?? this.#compound() ?? this.#declarationOrExpression(isTop);
    return { ...found, start, end: this.#end(), exportAt, isDefault };
  }

  /** A function or a class, if one starts here. @returns {Found | undefined} */
  #definition() {
    const next = this.#peek(1);
    if (next?.text === "function" && !next.startsLine) this.#take("async");

    const kind = this.#take("function") ? "function" : this.#take("class") && "class";
    if (!kind) return undefined;
    this.#take("*");
    const first = this.#peek();
    const name = first?.kind === "word" && first.text !== "extends" ? first.text : undefined;
    while (this.#peek() && !this.#take("{")) {
      if (this.#take("extends")) this.#take("{");
      else if (!this.#definition()) this.#at++;
    }
    return { kind, name };
  }

  /** A statement that holds others. `else` and the like count as statements of their own. */
  #compound() {
    const first = this.tokens[this.#at];
    if (this.#take("{")) this.#inside(first).statements(false);
    else if (this.#take("do")) this.#doWhile();
    else if (this.#head(first)) this.#body();
    else return undefined;
    return OTHER;
  }

  /** Skips what stands before a statement's body. @param {Token} first */
  #head({ kind, text }) {
    if (this.#take("for")) this.#forHead();
    else if (this.#take("case")) this.#caseLabel();
    else if (WITH_HEAD.has(text)) this.#at += this.#peek(1)?.text === "(" ? 2 : 1;
    else if (WITH_BODY.has(text)) this.#at++;
    else if (kind === "word" && this.#peek(1)?.text === ":") this.#at += 2;
    else return false;
    return true;
  }

  #body() {
    if (this.#peek()) this.#statement(false);
  }

  #doWhile() {
    do this.#body();
    while (this.#peek() && !this.#take("while"));
    this.#take("(");
  }

  #forHead() {
    this.#take("await");
    const group = this.#take("(");
    const head = group && this.#inside(group);
    if (head && head.#peek()?.text === "var") this.variables.push(head.#variables(true));
  }

  #caseLabel() {
    for (let colons = 1; colons > 0 && this.#peek(); this.#at++) {
      const { text } = this.tokens[this.#at];
      colons += text === "?" ? 1 : text === ":" ? -1 : 0;
    }
  }

  /** @type {(isTop: boolean) => Found} */
  #declarationOrExpression(isTop) {
    const { text } = this.tokens[this.#at];
    const next = this.#peek(1);
    const binds = next?.kind === "word" || next?.text === "{" || next?.text === "[";
    if (binds && (text === "var" || text === "let" || text === "const")) {
      const variables = this.#variables(false);
      if (isTop || text === "var") this.variables.push(variables);
      return OTHER;
    }
    if (text === "import" && (binds || next?.kind === "string" || next?.text === "*")) {
      return this.#import();
    }
    const isUsing = this.#isUsing(text === "await" ? 1 : 0);
    return this.#simple(text === ";" || JUMPS.has(text) || isUsing ? "other" : "expression");
  }

  /** @param {number} ahead */
  #isUsing(ahead) {
    const name = this.#peek(ahead + 1);
    return this.#peek(ahead)?.text === "using" && name?.kind === "word" && !name.startsLine;
  }

  /** @type {(kind: Found["kind"]) => Found} */
  #simple(kind) {
    this.#expression(";");
    this.#take(";");
    return { kind };
  }

  /** Skips to the end of the statement, or to STOP. @param {string} stop */
  #expression(stop) {
    for (let token; (token = this.#peek()) && token.text !== ";" && token.text !== stop;) {
      if (!this.#definition()) this.#at++;
      if (this.#impliesSemicolon()) return;
    }
  }

  #impliesSemicolon() {
    const token = this.#peek();
    const last = this.tokens[this.#at - 1];
    if (!token?.startsLine) return false;
    if (/^(return|break|continue)$/.test(last.text)) return true;
    if (!last.endsValue || token.text === "in" || token.text === "instanceof") return false;
    if (last.text === "{" && this.#peek(-2)?.text === "=>") return !/^[,:;]$/.test(token.text);
    if (token.kind === "group" && (last.text === "++" || last.text === "--")) return true;
    return PREFIXES.has(token.text) || (token.kind !== "operator" && token.kind !== "group");
  }

  /** @type {(isInLoop: boolean) => Variables} */
  #variables(isInLoop) {
    const keyword = this.tokens[this.#at++];
    const names = [];
    const bare = [];
    do {
      const target = this.tokens[this.#at];
      if (!target) break;
      this.#at++;
      names.push(...this.#namesIn(target));
      if (this.#take("=")) this.#expression(",");
      else bare.push(target.end);
    } while (this.#take(","));
    const isOpen = !this.#take(";") && this.#peek()?.startsLine;
    return { keyword, names, bare, openEnd: isOpen ? this.#end() : undefined, isInLoop };
  }

  /** The names that a pattern binds. @type {(pattern?: Token) => string[]} */
  #namesIn(pattern) {
    if (pattern?.kind === "word") return [pattern.text];
    if (pattern?.text !== "{" && pattern?.text !== "[") return [];
    return splitAtCommas(this.#inside(pattern).tokens).flatMap(([first, second, third]) => {
      if (first.text === "...") return this.#namesIn(second);
      return this.#namesIn(second?.text === ":" ? third : first);
    });
  }

  /** Skips past a module's name and its attributes, and returns the name and what came before. */
  #moduleClause() {
    const start = this.#at;
    const isName = () => this.#peek()?.kind === "string" && this.#peek(-1)?.text !== "as";
    while (this.#peek() && !isName() && this.#peek()?.text !== ";") this.#at++;
    const clause = this.tokens.slice(start, Math.max(start, this.#at - 1));
    const specifier = isName() ? this.tokens[this.#at++].text : undefined;
    if (this.#peek(1)?.text === "{" && this.#take("with")) this.#at++;
    this.#take(";");
    return { clause, specifier };
  }

  /** @returns {Found} */
  #import() {
    this.#at++;
    const { clause, specifier } = this.#moduleClause();
    const bindings = splitAtCommas(clause).flatMap((part) => {
      const lists = part[0].text === "{" ? splitAtCommas(this.#inside(part[0]).tokens) : [part];
      return lists.map((words) => ({
        imported: words === part && words.length === 1 ? '"default"' : quoted(words[0]),
        local: words[words.length - 1].text,
      }));
    });
    return specifier ? { kind: "import", specifier, bindings } : OTHER;
  }

  /** @returns {Found} */
  #exports() {
    const list = this.#take("{");
    if (!list || this.#peek()?.text === "from") {
      this.#moduleClause();
      return { kind: "exports" };
    }
    this.#take(";");
    const entries = splitAtCommas(this.#inside(list).tokens);
    const name = entries.find((words) => words[2]?.text === "default")?.[0].text;
    return { kind: "exports", name };
  }
}

/**
 * `end` is short of the code's length if a bracket closes there that nothing has opened.
 * @param {string} code
 */
export function outline(code) {
  const scanner = new Scanner(code);
  const { tokens, end } = scanner.scan(0);
  /** @type {Variables[]} */
  const variables = [];
  const statements = new Reader(scanner, tokens, variables).statements(true);
  return { statements, variables, metas: scanner.metas, imports: scanner.imports, end };
}
