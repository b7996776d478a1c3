// rewrite_properties.mjs PROPERTY SEED: checks the shim's scanner and rewriter against acorn.
import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import vm from "node:vm";
import { outline } from "../../daemon/service/script/shim/outline.js";
import { rewriteCell, rewriteScript } from "../../daemon/service/script/shim/rewrite.js";

const require = createRequire(import.meta.url);
const acorn = require("acorn");

// Each @ becomes a new name, each ~ a space or a new line, and each % an expression.
const STATEMENTS = [
  "%", "const @~=~%", "let @", "var @,~@ = %", "let {@, a: [@ = %, ...@] = [], ...@} = {}",
  "const [, @, {['k']: @} = {}] = [1, 2]", "function~@()~{ var @ = % }", "async function* @() {}",
  "class~@~{ static x = % }", "class @~extends~class {}~{}", "if (%)~var @ = %;~else~/[/']/.test(1)",
  "for (var @ = 0, @; !1;)~%", "for (var [@] of~[[%]])~{ let @; var @ }", "for (var @ in {a: 1});",
  "for await (const @ of [])~/\"/.exec(1)", "do~var @ = %;~while (0)", "do {} while (0) 7",
  "try~{ var @ = % }~catch~{ var @ }~finally {}", "switch (1) { case 0 ? 2 : 1:~var @ = %; default: }",
  "@:~{ var @ = % }", "{}~/`/.exec(1)", "while (0) {}", ";", "/* ` */ // '\n%", "using @ = null",
]; // prettier-ignore
const EXPRESSIONS = [
  "1", "1.5e+3~/~2", "'a\\'}'", '"`${"', "`}${%}\\`${{a: `${%}`}.a}`", "/[/'](\\/)/g.source", "(%)",
  "[%]~.length~/~2", "({in: %, const: 1}).const / 1", "n++~/ 2", "++n", "n~-~1", "typeof~/\\(/", "!%",
  "await~(%) / 1", "() => {}", "async () =>~%", "0 || function~()~{}", "0 || class~{}", "n ?~% :~%",
  "n~!= 1", "'a'~in~{}", "n?.of / 1", "new~Array(2).length", "String~.raw~`\\`", "of / 2", "été",
]; // prettier-ignore

let state = Number(process.argv[3]);
const below = (limit) => (state = (state * 48271 + 1) % 2147483647) % limit;
const pick = (list) => list[below(list.length)];

function program() {
  let count = 0;
  const fill = (text) =>
    text.replace(/[@~%]/g, (mark) => {
      if (mark === "@") return `v${count++}`;
      return mark === "~" ? pick([" ", " ", "\n", "\r\n"]) : fill(pick(EXPRESSIONS));
    });
  const statement = () => fill(pick(STATEMENTS)) + pick([";", "\n", "\n", ";\n"]);
  return Array.from({ length: 1 + below(4) }, statement).join("");
}

/** The names that belong to the whole program. */
function declared(node, isTop) {
  if (/Function|Class/.test(node.type)) return isTop && node.id ? [node.id.name] : [];
  const children = Object.values(node).flatMap((value) =>
    value?.type || Array.isArray(value) ? value : [],
  );
  if (node.type !== "VariableDeclaration") {
    return children.flatMap((child) =>
      child?.type ? declared(child, node.type === "Program") : [],
    );
  }
  const isKept = node.kind === "var" || (isTop && node.kind !== "using");
  return isKept ? JSON.stringify(node.declarations.map(({ id }) => id)).match(/v\d+/g) : [];
}

async function outcome(source, names) {
  const context = vm.createContext({ n: 1, of: 4, été: 2 });
  const describe = (value) => (typeof value === "function" ? "a function" : JSON.stringify(value));
  try {
    for (const name of names) context[name] = undefined;
    return describe(await vm.runInContext(source, context)());
  } catch (error) {
    return error.name;
  }
}

const properties = {
  async cells() {
    for (let valid = 0; valid < 600;) {
      const code = program();
      let tree;
      try {
        tree = acorn.parse(`async () => {${code}}`, { ecmaVersion: "latest" }).body[0].expression
          .body;
      } catch {
        continue;
      }
      valid++;
      const { rewrite, names, functions } = rewriteCell(code);
      const expected = declared({ ...tree, type: "Program" }, false);
      assert.deepEqual(new Set([...names, ...functions]), new Set(expected), code);

      const last = tree.body.at(-1);
      const at = last.start - "async () => {".length;
      const returning = `${code.slice(0, at)}${last.type === "ExpressionStatement" ? "return " : ""}`;
      const original = `async () => {${returning}${code.slice(at)}}`;
      assert.equal(await outcome(rewrite.text, names), await outcome(original, []), code);
    }
  },

  libraries() {
    const root = require.resolve("acorn").replace(/acorn\/dist\/.*/, "");
    const files = fs.globSync(["acorn/dist/*.*js", "hono/dist/**/*.js", "zod/v4/core/*.js"], {
      cwd: root,
    });
    assert(files.length > 100);
    for (const file of files) {
      const code = fs.readFileSync(root + file, "utf8").replace(/^#!/, "//");
      const { body } = acorn.parse(code, { ecmaVersion: "latest", sourceType: "module" });
      const ends = new Set(outline(code).statements.map(({ end }) => end));
      for (const { end } of body) assert(ends.has(end), `${file} has a statement up to ${end}`);
      new vm.Script(rewriteScript(code, true).text, { filename: file });
    }
  },

  damage() {
    const words =
      "import export default from as with class extends do case for var { ( [ ` ' / \\ ${ * ,";
    for (let round = 0; round < 4000; round++) {
      const parts = program().split(/\b/);
      for (let left = below(6); left >= 0; left--) {
        parts.splice(below(parts.length + 1), below(3), ` ${pick(words.split(" "))} `);
      }
      const code = parts.slice(0, 1 + below(parts.length * 2)).join("");
      assert.doesNotThrow(() => [rewriteCell(code), rewriteScript(code, false)], code);
    }
  },
};

await properties[process.argv[2]]();
