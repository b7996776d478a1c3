"""What a guest would find if it took over its QEMU, under each launcher."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from guest import RAM, SMALL, fill

from harness import process, temporary_daemon
from harness.daemon import LAUNCHERS


@pytest.fixture(scope="module", params=LAUNCHERS)
def daemon(request):
    with temporary_daemon(launcher=request.param) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def box(daemon):
    return daemon.create(**SMALL, timeout_ms=3_600_000)


@pytest.fixture
def fresh(daemon):
    return daemon.create(**SMALL)


def test_qemu_runs_unprivileged_under_seccomp(box):
    machine = box.describe()["machine"]
    for thread in os.listdir(f"/proc/{machine['pid']}/task"):
        status = process.fields(int(thread))
        assert set(status["Uid"].split()) == {str(machine["uid"])} != {"0"}
        assert "0" not in status["Gid"].split() + status["Groups"].split()
        assert [int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")] == [0] * 4
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")


def test_each_qemu_has_its_own_uid_and_an_empty_network(box, fresh):
    machines = [sandbox.describe()["machine"] for sandbox in (box, fresh)]
    assert machines[0]["uid"] != machines[1]["uid"]
    pids = [os.getpid(), *(machine["pid"] for machine in machines)]
    assert len({os.readlink(f"/proc/{pid}/ns/net") for pid in pids}) == 3
    routes = Path(f"/proc/{machines[0]['pid']}/net/route").read_text().splitlines()[1:]
    assert routes == []


def _may_open(uid, path, redirection):
    """Whether a process with this uid can open a file, given the directory that holds it."""
    as_uid = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    command = [*as_uid, "sh", "-c", f'exec 3{redirection} "$0"', path.name]
    return subprocess.run(command, cwd=path.parent, capture_output=True).returncode == 0


def test_a_qemus_uid_can_open_neither_another_sandboxs_disk_nor_the_database(daemon, box, fresh):
    uid = box.describe()["machine"]["uid"]
    others = [path for path in daemon.machine_dir(fresh).iterdir() if path.is_file()]
    assert others
    for path in [*others, daemon.state_dir / "hutch.db"]:
        assert not _may_open(uid, path, "<"), path


def _shared_files(daemon, sandbox):
    files = [path for path in daemon.machine_dir(sandbox).iterdir() if path.stat().st_nlink > 1]
    assert len(files) >= 3, "memory, image and a frozen disk layer"
    return files


@pytest.fixture
def siblings(daemon):
    """Two small guests that share a snapshot, and the checksum of a file in their memory."""
    parent = daemon.create(**SMALL)
    total = fill(parent, f"{RAM}/data", 16)
    return *parent.fork(2), total


def test_qemu_cannot_write_to_the_files_that_it_shares(daemon, siblings):
    sandbox = siblings[0]
    machine = sandbox.describe()["machine"]
    shared = _shared_files(daemon, sandbox)
    for path in shared:
        assert not _may_open(machine["uid"], path, ">>"), path
        assert path.stat().st_uid != machine["uid"], "an owner could change the mode"
    inodes = {path.stat().st_ino for path in shared}
    modes = [
        int(process.fields(machine["pid"], f"fdinfo/{fd}")["flags"], 8) & os.O_ACCMODE
        for fd, target in process.descriptors(machine["pid"]).items()
        if target.startswith("/") and os.stat(f"/proc/{machine['pid']}/fd/{fd}").st_ino in inodes
    ]
    assert set(modes) == {os.O_RDONLY}


def test_shared_files_keep_their_checksums_whatever_a_guest_does(daemon, siblings):
    vandal, witness, total = siblings

    def checksums():
        return [hashlib.sha1(path.read_bytes()).digest() for path in _shared_files(daemon, witness)]

    before = checksums()
    vandal.run(
        f"rm {RAM}/data; echo 3 > /proc/sys/vm/drop_caches; (tail /dev/zero); fstrim /;"
        "for disk in /dev/vd?; do blockdev --setrw $disk; blkdiscard $disk;"
        "dd if=/dev/zero of=$disk bs=1M count=4 oflag=direct; done; true",
        user="root",
    )
    assert checksums() == before
    assert witness.run(f"md5sum < {RAM}/data").startswith(total)


@pytest.fixture
def jailed(box):
    """A sandbox's QEMU, in /proc."""
    return Path(f"/proc/{box.qemu_pid}")


def test_qemu_has_every_namespace_but_that_of_users_to_itself(jailed):
    for kind in ("mnt", "net", "pid", "ipc", "uts", "cgroup"):
        assert (jailed / "ns" / kind).readlink() != Path("/proc/self/ns", kind).readlink(), kind
    assert int(process.fields(int(jailed.name))["CapBnd"], 16) == 0


def test_qemu_sees_only_programs_two_devices_and_its_own_directory(daemon, box, jailed):
    root = jailed / "root"
    assert sorted(os.listdir(root)) == ["dev", "lib", "lib64", "machine", "usr"]
    assert sorted(os.listdir(root / "dev")) == ["null", "urandom"]
    assert (root / "machine").samefile(daemon.machine_dir(box))
    assert os.statvfs(root / "usr").f_flag & os.ST_RDONLY


def test_qemu_inherits_nothing_of_the_daemons(jailed):
    assert (jailed / "environ").read_text() == ""
    files = [t for t in process.descriptors(int(jailed.name)).values() if t.startswith("/")]
    assert {os.path.dirname(path) for path in files} == {"/dev", "/machine"}
