// Splits JavaScript into tokens, one level of brackets at a time. It builds no tree, and so takes
// little memory for a large bundle. It accepts any text: V8 finds the mistakes.

/**
 * @typedef {object} Token
 * @property {"word" | "string" | "literal" | "group" | "operator"} kind a group is a pair of
 *   brackets with all that they hold. A property's name after a dot counts as a literal
 * @property {string} text of a group or a template, the first character; of a literal, nothing
 * @property {number} start
 * @property {number} end
 * @property {boolean} startsLine
 * @property {boolean} endsValue an expression could end here
 */

const SPACE = /\s*(?:(?:\/\/.*|\/\*[^]*?(?:\*\/|$))\s*)*/y;
const NEWLINE = /[\n\r\u2028\u2029]/;
const NUMBER = /\.?\d[\w.]*/y;
const WORD = /(?:[\w$#]+|\\u\{\w*\}|\\|[^\s -~])+/y;
const STRING = /"[^"\\\n]*(?:\\\r?[^][^"\\\n]*)*"?|'[^'\\\n]*(?:\\\r?[^][^'\\\n]*)*'?/y;
const PATTERN = /\/(?:[^/[\\\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+\/\w*/y;
const TEMPLATE_TEXT = /[^`$\\]*(?:(?:\\[^]?|\$(?!\{))[^`$\\]*)*/y;
const OPERATOR = /=>|\+\+|--|\.\.\.|\?\.(?!\d)|\?\?|!=|[^]/y;

const OPERATOR_WORDS = new Set(
  "await case delete do else extends in instanceof new return throw typeof void yield".split(" "),
);
const CONDITION_WORDS = new Set(["for", "if", "while", "with"]);

export class Scanner {
  /** Where each `import.meta` starts and ends, at any depth. @type {Map<number, number>} */
  metas = new Map();
  /** Where each `import("...")` starts. @type {Set<number>} */
  imports = new Set();
  #at = 0;

  /** @param {string} code */
  constructor(code) {
    this.code = code;
  }

  /**
   * The tokens from START up to the end of the code, or to a bracket that closes there.
   * @param {number} start
   */
  scan(start) {
    /** @type {Token[]} */
    const tokens = [];
    this.#at = start;
    this.#level(tokens);
    return { tokens, end: this.#at };
  }

  /** @param {RegExp} pattern */
  #skip(pattern) {
    pattern.lastIndex = this.#at;
    if (!pattern.test(this.code)) return false;
    this.#at = pattern.lastIndex;
    return true;
  }

  /** @param {Token[]} [tokens] */
  #level(tokens) {
    /** @type {Token | undefined} */
    let last, second, third;
    for (;;) {
      const gap = this.#at;
      this.#skip(SPACE);
      if (this.#at >= this.code.length || ")]}".includes(this.code[this.#at])) return;

      const startsLine = gap < this.#at && NEWLINE.test(this.code.slice(gap, this.#at));
      const token = this.#token(startsLine, last, expectsValue(last, second, third));
      if (last?.text === "." && second?.text === "import") this.#noteMeta(second, token);
      else if (last?.text === "import") this.#noteImport(last, token);
      tokens?.push(token);
      third = second;
      second = last;
      last = token;
    }
  }

  /** @type {(keyword: Token, property: Token) => void} */
  #noteMeta(keyword, { start, end }) {
    if (this.code.slice(start, end) === "meta") this.metas.set(keyword.start, end);
  }

  /** Without the quote, it could be a method. @type {(keyword: Token, next: Token) => void} */
  #noteImport(keyword, { start, end }) {
    if (/^\(\s*["'`]/.test(this.code.slice(start, end))) this.imports.add(keyword.start);
  }

  /** @type {(startsLine: boolean, last: Token | undefined, isValue: boolean) => Token} */
  #token(startsLine, last, isValue) {
    const start = this.#at;
    let kind = this.#skipToken(isValue);
    if (kind === "word" && (last?.text === "." || last?.text === "?.")) kind = "literal";

    const end = this.#at;
    const length = kind === "literal" ? 0 : kind === "group" ? 1 : end - start;
    const text = this.code.slice(start, start + length);
    const endsValue =
      kind === "word"
        ? !isOperatorWord(text, startsLine ? undefined : last, isValue)
        : kind !== "operator" || ((text === "++" || text === "--") && !isValue && !startsLine);
    return { kind, text, start, end, startsLine, endsValue };
  }

  /** @type {(isValue: boolean) => Token["kind"]} */
  #skipToken(isValue) {
    const first = this.code[this.#at];
    if (first === "`") return this.#skipTemplate();
    if ("([{".includes(first)) return this.#skipGroup();
    if ((first === '"' || first === "'") && this.#skip(STRING)) return "string";
    if (first === "/" ? isValue && this.#skip(PATTERN) : this.#skip(NUMBER)) return "literal";
    if (this.#skip(WORD)) return "word";
    this.#skip(OPERATOR);
    return "operator";
  }

  /** @returns {"group"} */
  #skipGroup() {
    this.#at++;
    this.#level();
    this.#at = Math.min(this.#at + 1, this.code.length);
    return "group";
  }

  /** @returns {"group"} */
  #skipTemplate() {
    this.#at++;
    while (this.#skip(TEMPLATE_TEXT) && this.code[this.#at] === "$") {
      this.#at++;
      this.#skipGroup();
    }
    this.#at = Math.min(this.#at + 1, this.code.length);
    return "group";
  }
}

/**
 * Whether a slash after these tokens, the last first, starts a pattern and does not divide. After
 * braces it does, unless what stands before them shows that they are an object.
 * @type {(last?: Token, second?: Token, third?: Token) => boolean}
 */
function expectsValue(last, second, third) {
  if (!last?.endsValue) return true;
  if (last.text === "{") return !/^[=,?*+-]$/.test(second?.text ?? "");
  if (last.text !== "(" || !second) return false;
  return CONDITION_WORDS.has(second.text) || (second.text === "await" && third?.text === "for");
}

/**
 * `of` is one only after the target of a loop, and is a name elsewhere.
 * @type {(text: string, before: Token | undefined, isValue: boolean) => boolean}
 */
function isOperatorWord(text, before, isValue) {
  if (text !== "of" || !before) return OPERATOR_WORDS.has(text);
  return before.text === "{" || !(isValue || /^(const|let|var)$/.test(before.text));
}
