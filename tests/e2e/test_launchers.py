"""Changing the launcher, and what the direct one does in libvirt's place."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from guest import Echo, mark, marks

from harness import ApiError, refused
from harness.daemon import LAUNCHERS


@pytest.mark.parametrize(("first", "second"), [LAUNCHERS, LAUNCHERS[::-1]])
def test_one_launcher_takes_over_all_that_the_other_left(sole_daemon, first, second):
    sole_daemon.restart(launcher=first, pool_size=1)
    running, paused = sole_daemon.create(), sole_daemon.create()
    echo = Echo(running)
    mark(paused, "kept")
    snapshot = paused.snapshot()["id"]
    paused.pause()
    sole_daemon.wait_for_pools()
    pid = running.qemu_pid
    sole_daemon.kill()

    sole_daemon.restart(launcher=second, pool_size=0)
    assert sole_daemon.api.get("/status")["launcher"] == second
    assert running.qemu_pid == pid
    echo.assert_answers(running, "adopted", 1)
    running.pause()
    running.resume()
    echo.assert_answers(running, "resumed", 2)
    paused.resume()
    assert marks(paused) == marks(sole_daemon.create_from(snapshot)) == ["kept"]
    sole_daemon.wait_for_machines(3)


@pytest.fixture
def direct(sole_daemon):
    sole_daemon.restart(launcher="direct")
    return sole_daemon


def test_the_direct_launcher_tells_a_shutdown_from_a_crash_also_after_adoption(direct):
    adopted = direct.create()
    direct.restart()
    rebooted, killed = direct.create(), direct.create()
    for sandbox, command in ((adopted, "poweroff"), (rebooted, "reboot")):
        # The guest may be gone before it has answered.
        with suppress(ApiError):
            sandbox.start(f"{command} -f", user="root")
    os.kill(killed.qemu_pid, signal.SIGKILL)
    reasons = [sandbox.wait_for("ended")["reason"] for sandbox in (adopted, rebooted, killed)]
    assert reasons == ["shutdown", "shutdown", "crashed"]
    direct.wait_for_machines(0)


def test_a_frozen_qemu_does_not_hold_up_the_direct_launchers_restart(direct):
    frozen, other = direct.create(), direct.create()
    os.kill(frozen.qemu_pid, signal.SIGSTOP)
    direct.restart()
    assert other.run("echo unharmed") == "unharmed"
    frozen.remove()
    direct.wait_for_machines(1)


def test_a_qemu_that_changes_its_name_is_still_adopted_and_ended(direct):
    sandbox = direct.create()
    pid = sandbox.qemu_pid
    start, end = map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[45:47])
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(start)
        arguments = memory.read(end - start)
        memory.seek(start)
        memory.write(arguments.replace(b"=hutch-", b"=other-"))
    assert "=other-" in Path(f"/proc/{pid}/cmdline").read_text()
    direct.restart()
    assert sandbox.run("echo adopted") == "adopted"
    sandbox.remove()
    direct.wait_for_machines(0)


def test_a_qemu_that_cannot_start_is_quoted(direct):
    sandbox = direct.create()
    sandbox.pause()
    (snapshot,) = direct.snapshot_dirs()
    layer = max(snapshot.glob("disk-*"))
    with layer.open("r+b") as disk:
        disk.write(b"junk")
    with refused(500, "failed", "not in qcow2 format"):
        sandbox.resume()
    direct.wait_for_machines(0)
    assert sandbox.describe()["state"] == "paused"
