"""What a sandbox cannot see or reach, from inside and from outside."""

import hashlib
import os
import subprocess
import uuid
from pathlib import Path

import pytest
from guest import RAM, SMALL, fill

from harness import process


def test_a_sandbox_sees_nothing_that_an_earlier_one_wrote(daemon):
    paths = ["/file", "/home/user/file", "/tmp/file", "/run/file", f"{RAM}/file"]
    earlier = daemon.create()
    earlier.run(f"echo secret | tee {' '.join(paths)}; sync", user="root")
    earlier.start(["sleep", "1000"])
    earlier.remove()
    later = daemon.create()
    assert later.processes() == {}
    assert later.exec(["ls", *paths], user="root")["stdout"] == ""
    assert later.exec(["pidof", "sleep"])["stdout"] == ""


def test_a_guest_has_no_network_device_but_loopback_and_the_tunnel_to_its_agent(box):
    assert box.run("ls /sys/class/net").split() == ["hutch0", "lo"]
    assert box.succeeds("test -e /sys/class/net/hutch0/tun_flags")


def test_a_guest_has_only_its_disks_its_link_and_a_source_of_randomness(box):
    block, console, entropy, vsock = 2, 3, 4, 19
    devices = {int(text, 16) for text in box.run("cat /sys/bus/virtio/devices/*/device").split()}
    assert devices <= {block, console, entropy, vsock}


def test_a_guest_cannot_reach_the_hosts_files(box, tmp_path):
    host_file = tmp_path / str(uuid.uuid4())
    host_file.touch()
    assert not box.succeeds(["ls", str(host_file)], user="root")
    assert not {"9p", "virtiofs", "nfs"} & set(box.run("cut -d ' ' -f 3 /proc/mounts").split())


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
