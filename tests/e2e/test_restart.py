"""Sandboxes outlive the daemon, and saved ones outlive the host."""

import os
import signal
import uuid

import pytest
from guest import Echo, mark, marks

from harness import process, wait_until
from harness.daemon import LAUNCHERS


@pytest.fixture(params=LAUNCHERS)
def sole_daemon(request, sole_daemon):
    sole_daemon.restart(launcher=request.param)
    return sole_daemon


def _kill_and_wait(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not process.is_alive(pid), "the QEMU has exited")


def _reboot(daemon, tmp_path, then="true"):
    """`then` runs before the new daemon, in its mount namespace."""
    daemon.kill()
    for pid in daemon.qemu_pids():
        _kill_and_wait(pid)

    boot_id = tmp_path / "boot_id"
    boot_id.write_text(f"{uuid.uuid4()}\n")
    script = f'mount --bind "$0" /proc/sys/kernel/random/boot_id && {then} && exec "$@"'
    daemon.start(wrapper=["unshare", "--mount", "sh", "-c", script, str(boot_id)])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_new_daemon_adopts_a_sandbox_whose_processes_never_noticed(sole_daemon, number):
    sandbox = sole_daemon.create(name="survivor", env={"A": "b"}, metadata={"owner": "me"})
    echo = Echo(sandbox)
    echo.assert_answers(sandbox, "before", 1)
    before = sandbox.describe()
    with sandbox.output(echo.pid, follow=True):
        sole_daemon.stop(number)
    sole_daemon.start()
    after = sandbox.describe()
    assert after.pop("cpu_used_ms") >= before.pop("cpu_used_ms")
    assert after == before
    echo.assert_answers(sandbox, "after", 2)
    assert sandbox.run("echo $A") == "b"
    sandbox.pause()
    sandbox.resume()
    echo.assert_answers(sandbox, "resumed", 3)


@pytest.mark.slow
def test_an_idle_guest_stays_idle_while_there_is_no_daemon(sole_daemon):
    sandbox = sole_daemon.create()
    pid = sandbox.qemu_pid
    sole_daemon.stop()
    wait_until(lambda: process.are_resting([pid]), "the guest rests")
    sole_daemon.start()
    assert sandbox.run("echo awake") == "awake"


def test_deadlines_hold_across_a_restart(sole_daemon):
    lifetime, cpu_time = sole_daemon.create(), sole_daemon.create(cpu_time_ms=2000)
    cpu_time.start("while :; do :; done")
    sole_daemon.api.post(f"{lifetime.route}/timeout", {"timeout_ms": 2000})
    sole_daemon.kill()
    sole_daemon.start()
    assert lifetime.wait_for("ended")["reason"] == "timeout"
    assert cpu_time.wait_for("ended")["reason"] == "cpu-time"
    sole_daemon.wait_for_machines(0)


def test_a_qemu_that_dies_before_or_after_its_adoption_has_crashed(sole_daemon):
    early, late = sole_daemon.create(), sole_daemon.create()
    pid = early.qemu_pid
    sole_daemon.kill()
    _kill_and_wait(pid)
    sole_daemon.start()
    _kill_and_wait(late.qemu_pid)
    assert [sandbox.wait_for("ended")["reason"] for sandbox in (early, late)] == ["crashed"] * 2
    sole_daemon.wait_for_machines(0)


def test_the_pool_of_a_killed_daemon_is_cleared_away(sole_daemon):
    sole_daemon.restart(pool_size=2)
    sole_daemon.wait_for_pools()
    sole_daemon.kill()
    sole_daemon.restart(pool_size=0)
    sole_daemon.wait_for_machines(0)
    assert sole_daemon.sandboxes() == []


def test_a_client_gets_no_false_status_when_the_daemon_dies(sole_daemon):
    sandbox = sole_daemon.create()
    script = "echo started; sleep 1000"
    with sole_daemon.cli.spawn("exec", sandbox.id, "--", "sh", "-c", script) as client:
        assert client.stdout.readline() == b"started\n"
        sole_daemon.kill()
        sole_daemon.start()
        sandbox.remove()
        assert client.wait() == 125


def test_after_a_host_reboot_saved_state_is_intact_and_the_rest_has_ended(sole_daemon, tmp_path):
    running, paused = sole_daemon.create(), sole_daemon.create()
    mark(running, "snapshotted")
    snapshot = running.snapshot()["id"]
    mark(paused, "paused")
    paused.pause()
    _reboot(sole_daemon, tmp_path)

    assert running.describe()["reason"] == "host-reboot"
    paused.resume()
    assert marks(paused) == ["paused"]
    assert marks(sole_daemon.create_from(snapshot)) == ["snapshotted"]
    sole_daemon.wait_for_machines(2)


def test_after_a_reboot_the_former_launcher_is_not_needed(sole_daemon, tmp_path):
    sole_daemon.restart(launcher="libvirt")
    lost = sole_daemon.create()
    sole_daemon.settings["launcher"] = "direct"
    _reboot(sole_daemon, tmp_path, then='mount --bind /dev/null "$(dirname "$1")/hutch-emulator"')

    assert lost.describe()["reason"] == "host-reboot"
    sole_daemon.wait_for_machines(0)


def test_a_daemon_started_while_the_last_is_stopping_waits_for_it(new_daemon):
    # The pool's first boot keeps the old daemon from exiting at once.
    old = new_daemon(pool_size=1)
    os.kill(old.pid, signal.SIGTERM)
    wait_until(lambda: "is stopping" in old.log, "the old daemon is stopping")

    new = new_daemon(state_dir=old.state_dir)
    assert old.stop() == 0
    assert new.create().run("echo served") == "served"
