"""hutch-privileged against a hutchd that has been taken over.

The test plays hutchd, and a shell stands in for QEMU. Every file and process that a request aims at
is a decoy of the test's own making.
"""

import errno
import fcntl
import os
import resource
import select
import signal
import socket
import stat
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest
from guest import SMALL

from harness import process
from harness.privileged import (
    CONFINE_WORKER,
    CREATE,
    DEADLINE,
    DESTROY,
    FIND,
    HAS_CGROUPS,
    JAIL_UIDS,
    KILL,
    OPEN_MEMORY,
    REMOVE_SOCKET,
    REPLY,
    RUN_PROXY,
    SPAWN,
    START_WATCHDOG,
    USER,
    WAIT,
    Helper,
    Refused,
    pack,
)
from harness.wait import wait_until


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def helper(stack, tmp_path):
    return Helper(stack, tmp_path, "ours")


def start_decoy(stack, name="decoy", user=0):
    decoy = subprocess.Popen([name, "1000"], executable="sleep", user=user)
    stack.callback(decoy.wait)
    stack.callback(decoy.kill)
    return decoy.pid


def count_open(pid, path):
    return list(process.descriptors(pid).values()).count(path)


def is_untouched(pid):
    status = process.fields(pid)
    return status["State"][0] in "SRD" and int(status["ShdPnd"], 16) == 0


def assert_out_of_reach(helper, machine, pid):
    for verb in (FIND, OPEN_MEMORY, CONFINE_WORKER, KILL):
        with pytest.raises(Refused):
            helper.ask(verb, machine, pid=pid)
    assert is_untouched(pid)


def test_what_it_starts_has_no_privilege_and_none_of_its_descriptors(helper):
    machine, pid = helper.start()
    status = process.fields(pid)
    (uid,) = {int(number) for number in status["Uid"].split() + status["Gid"].split()}
    assert uid in JAIL_UIDS
    assert (status["Groups"], status["NoNewPrivs"]) == ("", "1")
    assert {int(value, 16) for key, value in status.items() if key.startswith("Cap")} == {0}
    wait_until(lambda: set(process.descriptors(pid)) == {0, 1, 2}, "it has only its own files")
    assert os.path.samefile(f"/proc/{pid}/cwd", helper.directory(machine))
    with pytest.raises(Refused, match="has had its process"):
        helper.spawn(machine, WAIT)


def test_a_jail_has_a_seccomp_filter_whatever_its_arguments(helper):
    """Without a filter, each of these calls works or fails for its arguments."""
    unshare, io_uring_setup, keyctl, socket_call, getpid = 272, 425, 250, 41, 39
    calls = [(unshare, 0), (io_uring_setup, 0), (keyctl, 0), (socket_call, 2), (getpid, 0)]
    script = "".join(f"$! = 0; syscall({n}, {a}, 1, 0); print $! + 0, q( );" for n, a in calls)
    errors = helper.spawn(helper.create(), f"/usr/bin/perl -e '{script}'").read().split()
    assert list(map(int, errors)) == [errno.ENOSYS] * 4 + [0]


@pytest.mark.skipif(not HAS_CGROUPS, reason="this host has no cgroup v2")
def test_hutchd_cannot_have_a_jail_without_a_cgroup(helper):
    with pytest.raises(Refused, match="cannot limit"):
        helper.ask(CREATE, helper.new_directory(), cpus=0)


@pytest.mark.parametrize("machine", ["", "..", "../" * 10 + "..", "A" * 32, "a" * 31, "a" * 36])
def test_an_id_is_never_a_path(helper, machine):
    for verb in (CREATE, FIND, OPEN_MEMORY, KILL, DESTROY):
        with pytest.raises(Refused, match="no machine's id"):
            helper.ask(verb, machine)


def test_malformed_requests_are_refused_and_leave_nothing_open(helper):
    machine = helper.create()
    with open("/dev/zero") as file:
        for message, count in [
            (b"x", 0),
            (pack(KILL, machine) + b"x", 0),
            (pack(99, machine), 0),
            (pack(DESTROY, machine), 1),
            (pack(SPAWN, machine, numbers=[1, 1]), 3),
            (pack(SPAWN, machine, numbers=[256]), 2),
            (pack(SPAWN, machine, numbers=range(16)), 100),
        ]:
            with pytest.raises(Refused, match="the request"):
                helper.call(message, [file.fileno()] * count)
    wait_until(lambda: count_open(helper.process.pid, "/dev/zero") == 0, "it has closed them")
    helper.ask(DESTROY, machine)


def test_root_writes_no_reply_to_a_socket_of_another_program(helper, stack):
    """A service could take root's word for an order."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    script = (
        "import socket; a, b = socket.socketpair(type=socket.SOCK_SEQPACKET);"
        "socket.send_fds(socket.socket(fileno=0), [b'x'], [a.fileno(), b.fileno()])"
    )
    with ours, theirs:
        subprocess.run(["python3", "-c", script], stdin=theirs, check=True)
        _, (service, connection), _, _ = socket.recv_fds(ours, 1, 2)
    stack.callback(os.close, service)
    with pytest.raises(Refused, match="not hutchd's"):
        helper.call(pack(RUN_PROXY), [connection])
    socket.send_fds(helper.socket, [pack(KILL, "a" * 32)], [connection])
    os.close(connection)
    assert os.read(service, REPLY.size) == b""


def test_only_a_real_directory_of_hutchds_becomes_a_jail(helper, tmp_path):
    decoy = tmp_path / "decoy"
    decoy.mkdir()
    os.chown(decoy, USER, USER)
    linked, foreign = helper.create(), helper.create()
    helper.directory(linked).rename(tmp_path / "moved")
    helper.directory(linked).symlink_to(decoy)
    os.chown(helper.directory(foreign), 0, 0)
    for machine, why in [(linked, "symbolic links"), (foreign, "not hutchd's")]:
        with pytest.raises(Refused, match=why):
            helper.spawn(machine, WAIT)
        helper.ask(DESTROY, machine)
        with pytest.raises(Refused, match=why):
            helper.ask(CREATE, machine)

    machine = helper.create()
    (helper.state / "machines").rename(decoy / "machines")
    (helper.state / "machines").symlink_to(decoy / "machines")
    with pytest.raises(Refused, match="symbolic links"):
        helper.spawn(machine, WAIT)


def test_nothing_planted_in_a_machines_directory_gives_access(helper, tmp_path):
    machine = helper.create()
    directory, secret = helper.directory(machine), tmp_path / "secret"
    secret.touch(0o600)
    (tmp_path / "public").touch(0o644)
    (directory / "disk-0.qcow2").unlink()
    os.link(secret, directory / "disk-0.qcow2")
    (directory / "symlink").symlink_to(tmp_path / "public")
    os.mknod(directory / "device", stat.S_IFCHR | 0o644, os.stat("/dev/zero").st_rdev)
    (directory / "set-uid").write_bytes(Path("/usr/bin/true").read_bytes())
    (directory / "set-uid").chmod(0o4755)
    (directory / "plain").touch(0o644)
    before = secret.stat()

    tries = ["<disk-0.qcow2", ">>disk-0.qcow2", "<symlink", "<device", "<plain"]
    script = "".join(f"(exec 3{each}) && echo '{each}';" for each in tries)
    assert helper.spawn(machine, script + "./set-uid && echo ran").read() == "<plain\n"
    assert secret.stat() == before


@pytest.mark.parametrize("user", [0, USER, JAIL_UIDS[0]])
def test_it_adopts_no_process_that_only_has_a_machines_name(helper, stack, user):
    for machine in (helper.new_directory(), helper.create()):
        decoy = start_decoy(stack, f"hutch-{machine}", user=user)
        assert_out_of_reach(helper, machine, decoy)


def test_one_hutchd_cannot_reach_the_machines_of_another(helper, stack, tmp_path):
    other = Helper(stack, tmp_path, "other")
    machine, pid = other.start()
    helper.directory(machine).symlink_to(other.directory(machine))
    assert_out_of_reach(helper, machine, pid)
    helper.directory(machine).unlink()
    helper.directory(machine).mkdir()
    os.chown(helper.directory(machine), USER, USER)
    with pytest.raises(Refused, match="cgroup") if HAS_CGROUPS else nullcontext():
        helper.ask(CREATE, machine)
    assert_out_of_reach(helper, machine, pid)
    helper.ask(DESTROY, machine)
    assert other.ask(FIND, machine)[0] == pid
    assert [claim.readlink().name for claim in (tmp_path / "run/uids").iterdir()] == [machine]


def test_it_adopts_a_jail_around_its_own_directory_that_it_has_no_record_of(helper, tmp_path):
    machine, pid = helper.start()
    (record,) = (tmp_path / "run/jails").iterdir()
    record.unlink()
    assert helper.ask(FIND, machine, pid=pid)[0] == pid
    helper.ask(KILL, machine)
    wait_until(lambda: not process.is_alive(pid), "it is killed")


@pytest.mark.parametrize("uid", [0x70000000, 0x7FFDFFFF])
def test_it_adopts_a_jail_of_the_last_release_with_any_uid_that_it_drew(helper, stack, uid):
    machine, view = helper.new_directory(), helper.runtime / "machine"
    view.mkdir()
    script = f'mount --bind "$0" "$1" && exec setpriv --reuid {uid} sh -c "{WAIT}"'
    command = ["unshare", "--mount", "sh", "-c", script, helper.directory(machine), view]
    jailed = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    stack.callback(jailed.kill)
    assert jailed.stdout.readline() == b"ready\n"
    assert helper.ask(FIND, machine, pid=jailed.pid)[0] == jailed.pid


def test_a_process_that_has_inherited_a_qemus_pid_is_left_alone(helper, stack, tmp_path):
    """The record is rewritten, since a test cannot make the kernel reuse a pid."""
    machine, _ = helper.start()
    (record,) = (tmp_path / "run/jails").iterdir()
    uid, has_cgroup, _, started_at = struct.unpack("IIqq", record.read_bytes())
    decoy = start_decoy(stack, user=uid)
    record.write_bytes(struct.pack("IIqq", uid, has_cgroup, decoy, started_at - 1))
    assert_out_of_reach(helper, machine, decoy)


def test_a_uid_stays_claimed_until_its_process_has_exited(helper, tmp_path):
    (machine, pid), (_, second) = helper.start(), helper.start()
    claims = [tmp_path / "run/uids" / str(os.stat(f"/proc/{p}").st_uid) for p in (pid, second)]
    with pytest.raises(Refused, match="still running"):
        helper.ask(DESTROY, machine)
    assert set((tmp_path / "run/uids").iterdir()) == set(claims) and len(set(claims)) == 2
    pidfd = helper.ask(FIND, machine)[1][0]
    helper.ask(KILL, machine)
    select.select([pidfd], [], [])
    helper.ask(DESTROY, machine)
    assert list((tmp_path / "run/uids").iterdir()) == claims[1:]


def test_a_pagemap_shows_no_physical_addresses(helper):
    machine, pid = helper.start()
    wait_until(lambda: process.fields(pid)["Name"] == "sleep", "the shell has become sleep")
    maps, pagemap, _ = helper.ask(OPEN_MEMORY, machine)[1]
    lines = b"".join(iter(lambda: os.read(maps, 4096), b"")).decode().splitlines()
    (stack_end,) = [int(line.split()[0].split("-")[1], 16) for line in lines if "[stack]" in line]
    (entry,) = struct.unpack("Q", os.pread(pagemap, 8, (stack_end // 4096 - 1) * 8))
    present, frame = entry >> 63, entry % 2**55
    assert (present, frame) == (1, 0)


def test_the_watchdog_stops_only_machines_and_writes_only_hutchds_files(helper, stack, tmp_path):
    (due, due_pid), *planted = [helper.start() for _ in range(3)]
    decoy = start_decoy(stack)
    expired = DEADLINE.pack(decoy, 2**62, 0, 0, 0)
    for name in (due, helper.new_directory()):
        (helper.runtime / name).write_bytes(expired)
        os.chown(helper.runtime / name, USER, USER)
    secret = tmp_path / "secret"
    secret.write_bytes(expired)
    (helper.runtime / planted[0][0]).symlink_to(secret)
    os.link(secret, helper.runtime / planted[1][0])

    foreign, deadlines = os.open(tmp_path, os.O_RDONLY), os.open(helper.runtime, os.O_RDONLY)
    stack.callback(os.close, foreign)
    with pytest.raises(Refused, match="not hutchd's"):
        helper.call(pack(START_WATCHDOG), [foreign])
    fcntl.flock(deadlines, fcntl.LOCK_EX)
    helper.call(pack(START_WATCHDOG), [deadlines])
    os.close(deadlines)

    def has_left():
        return not any(argv[1:2] == [str(helper.runtime)] for _, argv in process.command_lines())

    wait_until(lambda: process.fields(due_pid)["State"][0] == "T", "the machine stands still")
    wait_until(has_left, "the watchdog has left")
    assert all(is_untouched(pid) for pid in (decoy, planted[0][1], planted[1][1]))
    assert secret.read_bytes() == expired


def test_it_removes_only_a_socket(helper):
    helper.socket_path.touch()
    helper.ask(REMOVE_SOCKET)
    assert helper.socket_path.exists()


def test_a_request_that_waits_holds_up_no_other(helper, tmp_path):
    waiting = helper.create()
    (record,) = (tmp_path / "run/jails").iterdir()
    with record.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        reply = helper.send(pack(DESTROY, waiting))
        helper.start()
        assert not select.select([reply], [], [], 0)[0]
    assert REPLY.unpack(reply.recv(REPLY.size))[0] == 0


def test_it_exits_with_hutchd_and_machines_run_on(helper):
    _, pid = helper.start()
    helper.socket.close()
    assert helper.process.wait() == 0
    assert process.is_alive(pid)


def helper_of(daemon):
    children = process.children(daemon.pid)
    (helper,) = [pid for pid in children if process.fields(pid)["Name"] == "hutch-privilege"]
    return helper


def test_a_qemu_is_killed_although_the_helper_was_short_of_descriptors(new_daemon):
    daemon = new_daemon()
    sandbox = daemon.create(**SMALL)
    qemu, helper = sandbox.qemu_pid, helper_of(daemon)
    limit = resource.prlimit(helper, resource.RLIMIT_NOFILE)

    def wakeups():
        return int(process.fields(helper)["voluntary_ctxt_switches"])

    before = wakeups()
    resource.prlimit(helper, resource.RLIMIT_NOFILE, (3, limit[1]))
    with ThreadPoolExecutor() as pool:
        removal = pool.submit(sandbox.remove)
        wait_until(lambda: wakeups() > before + 3, "several requests have failed")
        assert process.is_alive(qemu) and daemon.machine_dirs()
        resource.prlimit(helper, resource.RLIMIT_NOFILE, limit)
        removal.result()
    daemon.wait_for_machines(0)
    assert not process.is_alive(qemu)


def test_hutchd_exits_when_its_helper_dies(new_daemon):
    daemon = new_daemon()
    os.kill(helper_of(daemon), signal.SIGKILL)
    wait_until(lambda: not process.is_alive(daemon.pid), "hutchd has exited")
    assert "hutch-privileged has died" in daemon.log
    daemon.kill()


def test_without_root_landlock_alone_keeps_a_program_to_its_files(stack):
    if "landlock" not in Path("/proc/kallsyms").read_text():
        pytest.skip("this kernel has no Landlock")
    top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    top.chmod(0o755)
    helper = Helper(stack, top, "ours", as_user=True)
    machine = helper.create()
    directory = helper.directory(machine)
    for path in (directory / "disk-0.qcow2", directory / "memory", directory.parent / "other"):
        path.touch()
        os.chown(path, USER, USER)
    allowed = ["<disk-0.qcow2", ">>disk-0.qcow2", "<memory"]
    tries = [*allowed, ">>memory", ">new", "<../other", "</etc/passwd"]
    script = "".join(f"(exec 3{each}) && echo '{each}';" for each in tries)
    assert helper.spawn(machine, script).read().split() == allowed
