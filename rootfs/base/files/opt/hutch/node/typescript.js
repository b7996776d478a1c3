// TypeScript to JavaScript. Types are removed, not checked.
"use strict";

const ts = require("typescript");

const compilerOptions = {
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.ES2022,
  // A later cell may use what this one only imports.
  preserveValueImports: true,
};

/** @param {string} code */
function compile(code) {
  const compiled = ts.transpileModule(code, { compilerOptions, reportDiagnostics: true });
  const [fault] = compiled.diagnostics ?? [];
  if (!fault) return compiled.outputText;
  const line = code.slice(0, fault.start).split("\n").length;
  const message = ts.flattenDiagnosticMessageText(fault.messageText, " ");
  throw new SyntaxError(`${message} (line ${line})`);
}

module.exports = { compile };
