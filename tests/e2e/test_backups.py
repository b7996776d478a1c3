"""Backups of a daemon that is serving."""

import itertools
import os
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from guest import mark, marks

from harness import wait_until
from harness.builds import build, upload
from harness.images import Image, archive_of, busybox_layer, layout_files
from harness.templates import daemon_owner
from harness.workspace import Workspace


def _hutchd(daemon, **flags):
    subprocess.run(daemon.command(**flags), check=True)


def _restored(new_daemon, file):
    copy = new_daemon(start=False)
    _hutchd(copy, restore=file)
    copy.start()
    assert copy.cli("audit", "--verify").status == 0
    return copy


def test_a_fresh_hosts_backup_holds_no_image(new_daemon, tmp_path):
    daemon = new_daemon()
    _hutchd(daemon, backup=tmp_path / "backup")
    assert (tmp_path / "backup").stat().st_size < 100_000
    assert os.listdir(tmp_path) == ["backup"]


def test_a_paused_sandbox_is_backed_up_as_it_was_though_it_resumes_meanwhile(
    new_daemon, cleanup, tmp_path
):
    daemon = new_daemon()
    workspace = Workspace.create(daemon.api)
    sandbox = daemon.create(workspaces=workspace.mounts)
    mark(sandbox, "before")
    sandbox.write("/workspace/file", b"before")
    sandbox.pause()
    (saved,) = daemon.snapshot_dirs()
    os.utime(max(saved.glob("disk-*")), (1, 1))

    # This tar begins only once its input, a pipe, has been closed.
    tools = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    gate, file = tools / "gate", tmp_path / "backup"
    os.mkfifo(gate)
    (tools / "tar").write_text(f'#!/bin/sh\ncat {gate}; exec {shutil.which("tar")} "$@"\n')
    for path in (tools, gate, tools / "tar"):
        path.chmod(0o755)
    env = {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"}
    with subprocess.Popen(daemon.command(backup=file), env=env) as backup:
        with open(wait_until(lambda: _open_if_read(gate, backup), "tar is about to start"), "wb"):
            sandbox.resume()
            mark(sandbox, "after")
            sandbox.run("echo after > /workspace/file; sync")
            sandbox.remove()
            daemon.api.delete(workspace.route)
        assert backup.wait() == 0

    copy = _restored(new_daemon, file)
    assert workspace.seen_by(copy.api).read("file") == b"before"
    # A failed resume keeps the snapshot only if its disk is no newer than its manifest.
    assert max(copy.snapshot_dirs()[0].glob("disk-*")).stat().st_mtime == 1
    copy.sandbox(sandbox.id).resume()
    assert marks(copy.sandbox(sandbox.id)) == ["before"]


def _open_if_read(fifo, reader):
    assert reader.poll() is None, "the backup has ended"
    try:
        return os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return None


def test_a_backup_is_consistent_while_workspaces_change_and_trails_are_trimmed(
    new_daemon, tmp_path
):
    daemon = new_daemon(audit_max_size="64K")
    workspace = Workspace.create(daemon.api, {"count": b"0"})
    done, acknowledged = threading.Event(), [0]

    def write(number):
        workspace.load({"count": b"%d" % number, f"folder/{number}": b"%d" % number})
        acknowledged.append(number)

    def prune(_):
        daemon.api.post(f"{workspace.route}/prune", {"keep": 3})

    def come_and_go(number):
        daemon.api.delete(Workspace.create(daemon.api, {"count": b"%d" % number}).route)

    def repeat(step):
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count(1)):
            step(number)

    backups = []
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(repeat, step) for step in (write, prune, come_and_go)]
        try:
            for number in range(3):
                wait_until(lambda n=number: acknowledged[-1] > 10 * (n + 1), "there are writes")
                backups.append((tmp_path / str(number), acknowledged[-1]))
                _hutchd(daemon, backup=backups[-1][0])
        finally:
            done.set()
    for client in clients:
        client.result()

    for file, least in backups:
        copy = _restored(new_daemon, file)
        assert int(workspace.seen_by(copy.api).read("count")) >= least
        for entry in copy.api.get("/workspaces"):
            restored = Workspace(copy.api, entry["name"])
            for version in restored.log():
                assert "count" in restored.tree(version=version["version"])


def test_a_daemon_clears_up_after_a_backup_that_was_killed(sole_daemon):
    left = sole_daemon.state_dir / "backup.partial/state"
    left.mkdir(parents=True)
    os.chown(left.parent, *daemon_owner())
    sole_daemon.restart()
    wait_until(lambda: not left.parent.exists(), "the backup's links are gone")


@pytest.mark.slow
def test_templates_snapshots_and_secrets_are_restored(new_daemon, tmp_path):
    daemon = new_daemon(max_template_size="32M", build_memory="256M")
    archive = archive_of(layout_files(image=Image([busybox_layer()])))
    build(daemon.api, "own", image_archive=upload(daemon.api, archive))
    daemon.api.put("/secrets/key", {"host": "a.test", "value": "hidden"})
    sandbox = daemon.create()
    mark(sandbox, "kept")
    snapshot = sandbox.snapshot()["id"]
    _hutchd(daemon, backup=tmp_path / "backup")

    copy = _restored(new_daemon, tmp_path / "backup")
    assert copy.create(template="own", secrets=["key"]).run("echo $KEY") == "hutch-secret-key"
    assert marks(copy.create_from(snapshot)) == ["kept"]
    assert copy.sandbox(sandbox.id).state == "ended" and sandbox.run("echo on") == "on"
    key = "secret-key"
    assert (copy.state_dir / key).read_bytes() == (daemon.state_dir / key).read_bytes()
