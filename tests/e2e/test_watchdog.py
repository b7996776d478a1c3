"""Deadlines while no daemon runs."""

from pathlib import Path

import pytest

from harness import process
from harness.daemon import LAUNCHERS
from harness.wait import wait_until
from harness.workspace import Workspace

SPIN = "while :; do :; done"


def is_stopped(pid):
    return process.fields(pid)["State"].startswith("T")


def watchdogs(daemon):
    return [
        pid
        for pid, argv in process.command_lines()
        if Path(argv[0]).name == "hutch-watchdog" and argv[1] == str(daemon.run_dir)
    ]


def set_timeout(sandbox, timeout_ms):
    sandbox.api.post(f"{sandbox.route}/timeout", {"timeout_ms": timeout_ms})


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_an_expired_sandbox_stops_computing_and_the_next_daemon_keeps_its_work(
    sole_daemon, launcher
):
    sole_daemon.restart(launcher=launcher)
    workspace = Workspace.create(sole_daemon.api)
    ending = sole_daemon.create(workspaces=workspace.mounts)
    pausing = sole_daemon.create(on_timeout="pause")
    extended = sole_daemon.create()
    expiring, lasting = [ending.qemu_pid, pausing.qemu_pid], extended.qemu_pid
    ending.start(f"echo unsaved >/workspace/result; {SPIN}")
    wait_until(lambda: ending.succeeds("test -s /workspace/result"), "the result is written")
    pausing.run("echo kept >/dev/shm/mark")

    set_timeout(extended, 3000)
    set_timeout(extended, 3600_000)
    for sandbox in (ending, pausing):
        set_timeout(sandbox, 4000)
    sole_daemon.kill()
    wait_until(lambda: all(map(is_stopped, expiring)), "the expired machines stand still")
    assert not is_stopped(lasting)

    sole_daemon.start()
    assert ending.wait_for("ended")["reason"] == "timeout"
    assert workspace.read("result") == b"unsaved\n"
    pausing.wait_for("paused")
    pausing.resume(timeout_ms=60_000)
    assert pausing.run("cat /dev/shm/mark") == "kept"


def test_cpu_time_runs_out_after_an_adoption_and_then_the_watchdog_leaves(sole_daemon):
    sandbox = sole_daemon.create(cpu_time_ms=4000)
    pid = sandbox.qemu_pid
    sole_daemon.restart()
    sandbox.start(SPIN)
    sole_daemon.stop()
    wait_until(lambda: is_stopped(pid), "the machine stands still")
    wait_until(lambda: not watchdogs(sole_daemon), "no watchdog is left")

    sole_daemon.start()
    assert sandbox.wait_for("ended")["reason"] == "cpu-time"


def test_the_pool_of_a_killed_daemon_stops_at_once(sole_daemon):
    sole_daemon.restart(pool_size=1)
    sole_daemon.wait_for_pools()
    (pid,) = sole_daemon.qemu_pids()
    sole_daemon.kill()
    wait_until(lambda: is_stopped(pid), "the waiting machine stands still")
