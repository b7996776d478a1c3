"""The two launchers give a machine the same jail and behaviour, and can replace each other."""

import json
import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from guest import Echo, mark, marks

from harness import ApiError, process, refused, wait_until
from harness.daemon import LAUNCHERS
from harness.paths import BUILD, CACHE, TOP
from harness.templates import cache_with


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


def _describe_jail(daemon, sandbox):
    pid, uid = (sandbox.describe()["machine"][key] for key in ("pid", "uid"))
    qemu, status = Path(f"/proc/{pid}"), process.fields(pid)
    mounts = [line.split() for line in (qemu / "mounts").read_text().splitlines()]
    return {
        "ids": {*status["Uid"].split(), *status["Gid"].split()} - {str(uid)},
        "status": [status[key] for key in ("Groups", "CapPrm", "CapBnd", "NoNewPrivs", "Seccomp")],
        "inner pid": status["NSpid"].split()[-1],
        "own namespaces": {
            link.name
            for link in (qemu / "ns").iterdir()
            if link.readlink() != Path(f"/proc/{daemon.pid}/ns", link.name).readlink()
        },
        "mounts": [(target, options.split(",")[:4]) for _, target, _, options, *_ in mounts],
        "files": [sorted(os.listdir(qemu / "root" / name)) for name in (".", "dev")],
        "open files": {path for path in process.descriptors(pid).values() if path[0] == "/"},
        "cgroup": (qemu / "cgroup").read_text().replace(daemon.machine_dir(sandbox).name, "ID"),
        "limits": (qemu / "limits").read_text(),
        "environment": (qemu / "environ").read_text(),
    }


def test_both_launchers_give_the_same_jail_under_a_daemon_without_root(sole_daemon):
    jails = {}
    for launcher in LAUNCHERS:
        sole_daemon.restart(launcher=launcher)
        jails[launcher] = _describe_jail(sole_daemon, sole_daemon.create())
        assert "0" not in process.fields(sole_daemon.pid)["Uid"].split()
    assert jails["libvirt"] == jails["direct"]
    assert jails["libvirt"]["inner pid"] == "1"


@pytest.fixture(params=LAUNCHERS)
def daemon(request, sole_daemon):
    sole_daemon.restart(launcher=request.param)
    return sole_daemon


def test_a_shutdown_is_told_from_a_crash_also_after_adoption(daemon):
    adopted = daemon.create()
    daemon.restart()
    rebooted, killed = daemon.create(), daemon.create()
    for sandbox, command in ((adopted, "poweroff"), (rebooted, "reboot")):
        # The guest may be gone before it has answered.
        with suppress(ApiError):
            sandbox.start(f"{command} -f", user="root")
    os.kill(killed.qemu_pid, signal.SIGKILL)
    reasons = [sandbox.wait_for("ended")["reason"] for sandbox in (adopted, rebooted, killed)]
    assert reasons == ["shutdown", "shutdown", "crashed"]
    daemon.wait_for_machines(0)


def test_a_frozen_qemu_does_not_hold_up_a_restart(daemon):
    frozen, other = daemon.create(), daemon.create()
    os.kill(frozen.qemu_pid, signal.SIGSTOP)
    daemon.restart()
    assert other.run("echo unharmed") == "unharmed"
    frozen.remove()
    daemon.wait_for_machines(1)


def test_a_qemu_that_changes_its_name_is_still_adopted_and_ended(daemon):
    sandbox = daemon.create()
    pid = sandbox.qemu_pid
    start, end = map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[45:47])
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(start)
        arguments = memory.read(end - start)
        memory.seek(start)
        memory.write(arguments.replace(b"=hutch-", b"=other-"))
    assert "=other-" in Path(f"/proc/{pid}/cmdline").read_text()
    daemon.restart()
    assert sandbox.run("echo adopted") == "adopted"
    sandbox.remove()
    daemon.wait_for_machines(0)


def test_a_qemu_that_cannot_start_is_quoted(daemon):
    sandbox = daemon.create()
    sandbox.pause()
    (snapshot,) = daemon.snapshot_dirs()
    layer = max(snapshot.glob("disk-*"))
    with layer.open("r+b") as disk:
        disk.write(b"junk")
    with refused(500, "failed", "not in qcow2 format"):
        sandbox.resume()
    daemon.wait_for_machines(0)
    assert sandbox.describe()["state"] == "paused"


def test_a_qemu_exits_with_its_guest_while_no_daemon_runs(daemon):
    sandbox = daemon.create()
    pid = sandbox.qemu_pid
    sandbox.start("sleep 2; poweroff -f", user="root")
    daemon.kill()
    wait_until(lambda: not process.is_alive(pid), "QEMU has exited")
    daemon.start()
    assert sandbox.wait_for("ended")["reason"] == "crashed"


def _emulator_of(daemon, sandbox):
    name = f"guest=hutch-{daemon.machine_dir(sandbox).name},"
    (pid,) = [
        pid
        for pid, argv in process.command_lines()
        if argv[0].endswith("/hutch-emulator") and name in argv[2]
    ]
    return pid


def test_the_process_that_libvirt_tracks_has_no_root_and_ends_with_qemu(sole_daemon):
    sole_daemon.restart(launcher="libvirt")
    sandbox = sole_daemon.create()
    emulator = _emulator_of(sole_daemon, sandbox)
    assert process.fields(emulator)["Uid"] == process.fields(sole_daemon.pid)["Uid"]
    wait_until(lambda: len(process.descriptors(emulator)) == 1, "it holds only QEMU's pidfd")
    assert int(process.fields(emulator)["SigIgn"], 16) >> (signal.SIGTERM - 1) & 1
    sandbox.remove()
    wait_until(lambda: not process.is_alive(emulator), "it has exited")


def test_that_process_ends_with_the_daemon_and_the_sandbox_goes_on(sole_daemon):
    sole_daemon.restart(launcher="libvirt")
    sandbox = sole_daemon.create()
    echo, emulator = Echo(sandbox), _emulator_of(sole_daemon, sandbox)
    sole_daemon.kill()
    wait_until(lambda: not process.is_alive(emulator), "it has exited")
    sole_daemon.start()
    (fork,) = sandbox.fork()
    echo.assert_answers(sandbox, "adopted", 1)
    echo.assert_answers(fork, "forked", 1)


def _run_state(monitor):
    with socket.socket(socket.AF_UNIX) as qmp:
        qmp.connect(str(monitor))
        qmp.sendall(b'{"execute": "qmp_capabilities"}{"execute": "query-status", "id": 1}')
        with qmp.makefile() as lines:
            return next(reply for reply in map(json.loads, lines) if "id" in reply)["return"][
                "status"
            ]


def test_a_qemu_of_the_last_releases_libvirt_exits_with_its_guest(new_daemon, tmp_path):
    """That libvirt kept QEMU after a shutdown, and then ended it by a signal."""
    subprocess.run([TOP / "tests/released/build"], check=True)
    daemon = new_daemon(start=False, launcher="libvirt", cache_dir=cache_with(tmp_path, "tiny"))
    daemon.build = CACHE / "released"
    daemon.start()
    before, after = daemon.create(), daemon.create()
    (monitor,) = daemon.run_dir.glob(
        f"virt/lib/qemu/*-{daemon.machine_dir(before).name[:14]}/*.sock"
    )
    before.start("sleep 2; poweroff -f", user="root")
    daemon.kill()
    wait_until(lambda: _run_state(monitor) == "shutdown", "the first guest has powered off")

    daemon.build = BUILD
    daemon.start()
    with suppress(ApiError):
        after.start("poweroff -f", user="root")
    before.wait_for("ended")
    assert after.wait_for("ended")["reason"] == "shutdown"
    daemon.wait_for_machines(0)
