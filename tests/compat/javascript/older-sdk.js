// An older `e2b`, which creates and connects through the routes without /v2.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Sandbox } = require("e2b-older");

test("a sandbox is made, paused, connected to and killed", async () => {
  const sandbox = await Sandbox.create({ envs: { WHO: "Ada" } });
  await sandbox.files.write("greeting", "hello");
  await sandbox.pause();

  const again = await Sandbox.connect(sandbox.sandboxId);
  assert.equal((await again.commands.run("echo $(<greeting) $WHO")).stdout, "hello Ada\n");
  await again.kill();
  assert.equal(await again.isRunning(), false);
});
