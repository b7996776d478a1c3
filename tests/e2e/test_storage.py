"""The file system under the state directory."""

import os
import subprocess

import pytest
from guest import MB, RAM, SMALL, checksum, fill, mark, marks

from harness import refused, wait_until
from harness.daemon import LAUNCHERS
from harness.filesystem import loop_mount
from harness.templates import cache_with


@pytest.fixture
def daemon_on(cleanup, new_daemon, tmp_path):
    """Starts a daemon on a new file system."""
    cache = cache_with(tmp_path, "tiny")

    def start(kind, megabytes, **settings):
        disk = cleanup.enter_context(loop_mount(kind, megabytes))
        return new_daemon(state_dir=disk / "state", cache_dir=cache, min_free_disk=0, **settings)

    return start


def test_a_full_host_disk_fails_the_pause_and_leaves_the_sandbox_running(daemon_on):
    daemon = daemon_on("ext4", 400)
    sandbox = daemon.create(**SMALL)
    mark(sandbox, "before")
    total = fill(sandbox, f"{RAM}/data", 16)
    pid = sandbox.qemu_pid
    filler = daemon.state_dir.with_name("filler")

    for room in (8 * MB, 0):
        with filler.open("wb") as file:
            subprocess.run(["fallocate", "-l", "400M", filler], capture_output=True)
            file.truncate(max(filler.stat().st_size - room, 0))
        for operation in (sandbox.pause, sandbox.snapshot, sandbox.fork):
            with refused(507, "host_disk_full", "space|full"):
                operation()
        assert sandbox.qemu_pid == pid
        assert checksum(sandbox, f"{RAM}/data") == total
        wait_until(lambda: not daemon.snapshot_dirs(), "the partial snapshots are gone")

    filler.unlink()
    mark(sandbox, "after")
    sandbox.pause()
    sandbox.resume()
    assert marks(sandbox) == ["before", "after"]
    assert checksum(sandbox, f"{RAM}/data") == total


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_guest_that_writes_to_a_full_host_disk_waits_for_room_and_loses_nothing(
    daemon_on, launcher
):
    daemon = daemon_on("ext4", 400, launcher=launcher)
    sandbox = daemon.create(**SMALL)
    total = fill(sandbox, f"{RAM}/data", 16)
    filler = daemon.state_dir.with_name("filler")
    subprocess.run(["fallocate", "-l", "400M", filler], capture_output=True)
    os.truncate(filler, filler.stat().st_size - 2 * MB)

    with sandbox.stream(f"cp {RAM}/data data && sync && echo written") as stream:
        wait_until(lambda: "is stopped until" in daemon.log, "the machine is stopped")
        filler.unlink()
        stream.read_until(b"written")
    sandbox.run("echo 3 > /proc/sys/vm/drop_caches", user="root")
    assert checksum(sandbox, "data") == total


@pytest.mark.slow
def test_a_forks_memory_file_shares_blocks_where_there_are_reflinks(daemon_on):
    daemon = daemon_on("xfs", 2048)
    parent = daemon.create()
    total = fill(parent, f"{RAM}/data", 64)
    (fork,) = parent.fork()
    assert checksum(fork, f"{RAM}/data") == total
    old, new = (daemon.machine_dir(sandbox) / "memory" for sandbox in (parent, fork))
    assert not new.samefile(old)
    assert "shared" in subprocess.check_output(["filefrag", "-v", new], text=True)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_state_directory_may_have_an_awkward_path_and_a_private_parent(new_daemon, launcher):
    daemon = new_daemon(start=False, launcher=launcher)
    parent = daemon.directory / 'it\'s <a>, "b" & ü=1' / ("long" * 30)
    parent.mkdir(mode=0o700, parents=True)
    daemon.restart(state_dir=parent / "state")
    sandbox = daemon.create(**SMALL)
    mark(sandbox, "kept")
    sandbox.pause()
    sandbox.resume()
    assert marks(sandbox) == ["kept"]
