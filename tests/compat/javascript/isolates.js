// Isolates through the npm package `@e2b/code-interpreter`.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Sandbox } = require("@e2b/code-interpreter");

test("an isolate runs cells until it is killed", async () => {
  const isolate = await Sandbox.create("isolate");
  const isListed = async () =>
    (await Sandbox.list().nextItems()).some(({ sandboxId }) => sandboxId === isolate.sandboxId);

  assert.deepEqual((await isolate.runCode("let a = 40; console.log('set')")).logs.stdout, ["set\n"]);
  assert.equal((await isolate.runCode("await a + 2")).text, "42");
  assert.equal((await isolate.runCode("7 as number", { language: "ts" })).text, "7");
  assert.equal((await isolate.runCode("throw new RangeError('far')")).error.name, "RangeError");
  assert.equal((await isolate.getInfo()).templateId, "isolate");
  assert.ok(await isListed());
  await isolate.kill();
  assert.ok(!(await isListed()));
});

test("commands, files and pauses are refused with a pointer to machines", async () => {
  const isolate = await Sandbox.create("isolate");

  await assert.rejects(isolate.commands.run("true"), /machine/);
  await assert.rejects(isolate.files.read("a"), /machine/);
  await assert.rejects(isolate.files.write("a", "text"), /machine/);
  await assert.rejects(isolate.pause(), /machine/);
  await isolate.kill();
});
