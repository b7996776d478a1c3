"""A guest that sends garbage, floods or goes silent costs only its own sandbox."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from guest import MB

from harness import ApiError, process, refused, wait_until

HOSTILE_GUEST = Path(__file__).with_name("hostile_guest.py").read_text()


def _misbehave(sandbox, action):
    """Returns the program's output stream, which nobody reads any further."""
    stream = sandbox.stream(["python3", "-S", "-c", HOSTILE_GUEST, action], user="root")
    stream.read_until(b"ready")
    with suppress(ApiError):
        sandbox.write("/tmp/go", b"")
    return stream


@pytest.mark.parametrize(
    "action", ["garbage", "huge-frame", "data-flood", "credit-flood", "stream-flood"]
)
def test_a_guest_that_breaks_the_protocol_is_ended_alone(daemon, box, action):
    sandbox = daemon.create(template="base")
    with process.growing_less_than(32 * MB, daemon.pid), _misbehave(sandbox, action):
        assert sandbox.wait_for("ended")["reason"] == "guest-fault"
    assert box.run("echo unharmed") == "unharmed"


def _is_silent(sandbox):
    try:
        sandbox.stat("/")
    except ApiError as error:
        assert (error.status, error.code) == (504, "guest_silent")
        return True
    return False


def test_a_silent_agent_times_out_and_its_sandbox_can_be_removed(sole_daemon):
    sandbox, box = sole_daemon.create(template="base"), sole_daemon.create()
    sole_daemon.restart(guest_timeout="3s")
    pid = sandbox.qemu_pid
    with _misbehave(sandbox, "silence"):
        wait_until(lambda: _is_silent(sandbox), "a request times out")
        assert box.run("echo unharmed") == "unharmed"
        sandbox.remove()
    wait_until(lambda: not process.is_alive(pid), "its QEMU has exited")


def test_a_frozen_qemu_holds_up_neither_a_restart_nor_its_removal(sole_daemon):
    frozen, other = sole_daemon.create(), sole_daemon.create()
    os.kill(frozen.qemu_pid, signal.SIGSTOP)
    sole_daemon.restart(guest_timeout="2s")
    assert other.run("echo unharmed") == "unharmed"
    with refused(504, "guest_silent"):
        frozen.exec(["true"])
    frozen.remove()
    sole_daemon.wait_for_machines(1)


def test_a_flood_on_the_console_does_not_fill_the_hosts_disk(daemon, fresh):
    def log_bytes():
        total = 0
        for path in (*daemon.files(), daemon.log_path):
            with suppress(FileNotFoundError):
                total += path.stat().st_size if path.suffix == ".log" else 0
        return total

    before = log_bytes()
    fresh.exec("cat /dev/zero > /dev/console", user="root", timeout_ms=2000)
    assert log_bytes() - before < 64 * 1024
