// The main paths through the npm package `e2b`.
"use strict";

const assert = require("node:assert/strict");
const { before, test } = require("node:test");
const { CommandExitError, FilesystemEventType, NotFoundError, Sandbox } = require("e2b");

let box;
before(async () => {
  box = await Sandbox.create({ envs: { COLOUR: "teal" }, metadata: { "a key&": "50% = ½" } });
});

test("a sandbox is found by its metadata", async () => {
  const found = await Sandbox.list({ query: { metadata: { "a key&": "50% = ½" } } }).nextItems();

  assert.deepEqual(found.map((info) => info.sandboxId), [box.sandboxId]);
  assert.deepEqual(found[0].metadata, (await box.getInfo()).metadata);
});

test("a command gives its output and its status", async () => {
  assert.equal((await box.commands.run("echo $COLOUR")).stdout, "teal\n");
  await assert.rejects(
    box.commands.run("echo sorry >&2; exit 3"),
    (error) => error instanceof CommandExitError && error.exitCode === 3,
  );
});

test("a background command is connected to again and takes input", async () => {
  const command = await box.commands.run("rev", { background: true, stdin: true });
  await command.disconnect();

  const again = await box.commands.connect(command.pid);
  await box.commands.sendStdin(command.pid, "stressed\n");
  await box.commands.closeStdin(command.pid);
  assert.equal((await again.wait()).stdout, "desserts\n");
});

test("a terminal has a size and takes keys", async () => {
  const screen = [];
  const terminal = await box.pty.create({ rows: 30, cols: 100, onData: (d) => screen.push(d) });

  await box.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(Buffer.concat(screen).toString(), /30 100/);
});

test("files are written, listed, read and removed", async () => {
  const bytes = Uint8Array.from({ length: 100_000 }, (_, index) => index % 251);
  await box.files.write([
    { path: "folder/bytes", data: bytes.buffer },
    { path: "folder/tëxt", data: "ünï" },
  ]);

  const names = (await box.files.list("folder")).map((entry) => entry.name);
  assert.deepEqual(names, ["bytes", "tëxt"]);
  assert.deepEqual(await box.files.read("folder/bytes", { format: "bytes" }), bytes);
  await box.files.remove("folder");
  await assert.rejects(box.files.read("folder/tëxt"), NotFoundError);
});

test("a watch streams changes", async () => {
  let report;
  const reported = new Promise((resolve) => (report = resolve));
  await box.files.makeDir("watched");
  const watch = await box.files.watchDir("watched", report);

  await box.files.makeDir("watched/new");
  const event = await reported;
  await watch.stop();
  assert.deepEqual([event.name, event.type], ["new", FilesystemEventType.CREATE]);
});

test("signed URLs need no key", async () => {
  const body = new FormData();
  body.append("file", new Blob(["by URL"]));

  assert.ok((await fetch(await box.uploadUrl("signed"), { method: "POST", body })).ok);
  assert.equal(await (await fetch(await box.downloadUrl("signed"))).text(), "by URL");
});

test("state survives a pause, a fork and a snapshot", async () => {
  const sandbox = await Sandbox.create("tiny");
  await sandbox.files.write("/dev/shm/note", "in memory");
  await sandbox.pause();
  await sandbox.connect();

  const [fork] = await sandbox.fork();
  const { snapshotId } = await fork.createSnapshot();
  const restored = await Sandbox.create(snapshotId);
  assert.equal(await restored.files.read("/dev/shm/note"), "in memory");
  await restored.kill();
  assert.equal(await restored.isRunning(), false);
  assert.ok(await Sandbox.deleteSnapshot(snapshotId));
});
