// The main paths through the npm package `@e2b/code-interpreter`.
"use strict";

const assert = require("node:assert/strict");
const { before, test } = require("node:test");
const { Sandbox, TimeoutError } = require("@e2b/code-interpreter");

let notebook;
before(async () => {
  notebook = await Sandbox.create();
});

test("a cell has output and a value, and keeps its variables", async () => {
  const lines = [];
  await notebook.runCode("total = 40; print('set')", { onStdout: ({ line }) => lines.push(line) });

  assert.equal(lines.join(""), "set\n");
  assert.equal((await notebook.runCode("total + 2")).text, "42");
});

test("an error has a name, a value and a traceback", async () => {
  const { error } = await notebook.runCode("{}['missing']");

  assert.deepEqual([error.name, error.value], ["KeyError", "'missing'"]);
  assert.match(error.traceback, /missing/);
});

test("a time-out interrupts the cell and keeps its variables", async () => {
  await notebook.runCode("kept = 5");

  await assert.rejects(notebook.runCode("while True: pass", { timeoutMs: 1000 }), TimeoutError);
  assert.equal((await notebook.runCode("kept")).text, "5");
});

test("a plot is a picture and a chart", async () => {
  const code = "import matplotlib.pyplot as plt; plt.bar(['tea'], [3]); plt.show()";
  const [{ png, chart }] = (await notebook.runCode(code)).results;

  assert.equal(Buffer.from(png, "base64").toString("ascii", 1, 4), "PNG");
  assert.deepEqual([chart.type, chart.elements[0].value], ["bar", 3]);
});

test("a context is made, used, restarted and removed", async () => {
  const context = await notebook.createCodeContext({ language: "bash", cwd: "/tmp" });
  const printed = async (code) => (await notebook.runCode(code, { context })).logs.stdout.join("");
  const isListed = async () => (await notebook.listCodeContexts()).some((c) => c.id === context.id);

  assert.equal(await printed("mine=yes; echo $PWD $mine"), "/tmp yes\n");
  await notebook.restartCodeContext(context);
  assert.equal(await printed("echo $PWD $mine"), "/tmp\n");
  assert.ok(await isListed());
  await notebook.removeCodeContext(context);
  assert.ok(!(await isListed()));
});
