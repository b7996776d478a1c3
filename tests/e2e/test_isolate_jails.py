"""The jails of workerd and esbuild, layer by layer, and what their helper refuses.

A probe stands in for either program: it tries what code that had taken that program over would.
Every file and process that it aims at is the test's own.
"""

import errno
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import process
from harness.privileged import (
    DEADLINE,
    FIND,
    JAIL_UIDS,
    REMOVE,
    RUN_ESBUILD,
    START_WATCHDOG,
    START_WORKERD,
    USER,
    Helper,
    Refused,
    end,
    pack,
    remove_cgroup,
)
from harness.wait import wait_until

# Each argument is a system call's number and arguments. It prints the errno of each, or 0.
PROBE = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        long words[7] = {0}, *next = words;

        while (strcmp(argv[i], "spin") == 0)
            continue;
        while (strcmp(argv[i], "wait") == 0)
            syscall(SYS_nanosleep, (long[]){1000, 0}, NULL);
        for (char *word; (word = strsep(&argv[i], " "));)
            *next++ = *word == '/' ? (long)word : strtol(word, NULL, 0);
        errno = 0;
        syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
        dprintf(1, "%d\n", errno);
    }
}
"""
READY = "39"  # getpid()

PROGRAMS = {"workerd": START_WORKERD, "esbuild": RUN_ESBUILD}
MB = 1 << 20


def opening(path, flags=os.O_RDONLY):
    return f"257 -100 {path} {flags} 0644"


def mapping(megabytes):
    return f"9 0 {megabytes * MB} 3 0x22 -1 0"


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    path = tmp_path_factory.mktemp("probe") / "probe"
    subprocess.run(["cc", "-static", "-xc", "-", "-o", path], input=PROBE, text=True, check=True)
    return path


class Host:
    """A helper whose template `isolate` holds the probe."""

    def __init__(self, stack, probe, **options):
        self.stack = stack
        self.top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.top.chmod(0o755)
        self.template = self.top / "cache/templates/isolate"
        self.template.mkdir(parents=True)
        for name in PROGRAMS:
            shutil.copy(probe, self.template / name)
        self.helper = Helper(stack, self.top, "ours", **options)

    def new_directory(self, program):
        parent = {"workerd": self.helper.runtime / "isolates"}
        directory = parent.get(program, self.helper.state / "bundling") / uuid.uuid4().hex
        directory.mkdir(parents=True)
        os.chown(directory, USER, USER)
        self.stack.callback(remove_cgroup, directory.name)
        return directory

    def send(self, program, directory, *calls, memory_mb=64):
        """Returns the socket for the reply, and the probe's output."""
        output, writing = os.pipe()
        message = pack(PROGRAMS[program], directory.name, numbers=[1], memory_mb=memory_mb)
        with open(os.memfd_create("arguments"), "wb", 0) as arguments, open(writing, "wb"):
            arguments.write("".join(f"{call}\0" for call in calls).encode())
            reply = self.helper.send(message, [arguments.fileno(), writing])
        return reply, self.stack.enter_context(open(output))

    def start(self, program, *calls, directory=None, **limits):
        """A probe that has made the calls and waits: its pid, and the errno of each call."""
        directory = directory or self.new_directory(program)
        self.reply, output = self.send(program, directory, *calls, READY, "wait", **limits)
        lines = [output.readline() for _ in (*calls, READY)]
        if not lines[-1]:
            self.helper.receive(self.reply)
        (pid,) = [pid for pid, _ in process.command_lines() if self._is_in(pid, directory)]
        pidfd = os.pidfd_open(pid)
        self.stack.callback(os.close, pidfd)
        self.stack.callback(end, pidfd)
        return pid, [int(line) for line in lines[:-1]]

    @staticmethod
    def _is_in(pid, directory):
        return str(directory) in process.mounted(pid)

    def leftovers(self):
        return [*self.top.glob("run/jails/*"), *self.top.glob("run/uids/*")]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def host(stack, probe):
    return Host(stack, probe)


@pytest.fixture(params=["root", "user"])
def any_host(request, stack, probe):
    """A helper without root gives the same layers, but for the uid."""
    return Host(stack, probe, as_user=request.param == "user")


@pytest.fixture(params=PROGRAMS)
def program(request):
    return request.param


def test_each_has_a_uid_of_its_own(host):
    statuses = [process.fields(host.start(name)[0]) for name in ("workerd", *PROGRAMS)]
    ids = [set(map(int, status["Uid"].split() + status["Gid"].split())) for status in statuses]
    assert [len(each) for each in ids] == [1, 1, 1]
    assert len(uids := set.union(*ids)) == 3 and all(uid in JAIL_UIDS for uid in uids)
    assert {status["Groups"] for status in statuses} == {""}


def test_it_has_no_privilege_and_shares_no_namespace_or_descriptor(any_host, program):
    pid, _ = any_host.start(program)
    status = process.fields(pid)
    assert {int(value, 16) for key, value in status.items() if key.startswith("Cap")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    for kind in ("mnt", "net", "pid", "ipc", "uts", "cgroup"):
        assert os.readlink(f"/proc/{pid}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    descriptors = process.descriptors(pid)
    assert descriptors.pop(1).startswith("pipe:")
    assert descriptors == {0: "/dev/null", 2: "/dev/null"}
    assert Path(f"/proc/{pid}/environ").read_bytes() == b""


def test_only_its_program_and_its_directory_are_in_sight(any_host, program):
    directory = any_host.new_directory(program)
    (directory / "own").touch()
    pid, _ = any_host.start(program, directory=directory)
    root = f"/proc/{pid}/root/"
    seen = {Path(top, name).as_posix() for top, _, names in os.walk(root) for name in names}
    libraries = ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6"]
    libraries += ["libpthread.so.0", "librt.so.1"]
    extra = ["dev/urandom", *(f"lib/{name}" for name in libraries)] if program == "workerd" else []
    assert seen == {root + name for name in (program, "work/own", *extra)}


def test_it_creates_and_runs_no_file_and_only_esbuild_writes_one(any_host, program, probe):
    directory = any_host.new_directory(program)
    (directory / "output").touch()
    (directory / "output").chmod(0o666)
    shutil.copy(probe, directory / "planted")
    (any_host.top / "outside").touch()
    (directory / "link").symlink_to(any_host.top / "outside")
    os.mknod(directory / "device", 0o20644, os.stat("/dev/zero").st_rdev)
    create = os.O_WRONLY | os.O_CREAT
    refused = [opening("/new", create), opening("/work/new", create), opening("/work/link")]
    refused += [opening(f"/{program}", os.O_WRONLY), opening("/work/device"), "59 /work/planted"]
    allowed = [opening("/work/output"), opening("/work/output", create | os.O_TRUNC)]

    _, (read, write, *errors) = any_host.start(program, *allowed, *refused, directory=directory)
    assert (read, write) == (0, 0 if program == "esbuild" else errno.EROFS)
    assert all(error in (errno.EROFS, errno.EACCES, errno.ENOENT) for error in errors), errors


# Without a filter, each of these works or fails for its arguments.
NEVER_ALLOWED = {
    "fork": "57",
    "clone, for a process": "56 17",
    "clone, for a thread in a user namespace": "56 0x10050f00",
    "clone3": "435",
    "unshare": "272",
    "mount": "165",
    "ptrace": "101 2",
    "kill": "62 1",
    "bpf": "321",
    "io_uring_setup": "425",
    "userfaultfd": "323",
    "perf_event_open": "298",
    "keyctl": "250",
    "memfd_create": "319 /name",
    "a socket of AF_INET": "41 2 1",
    "a socket of AF_NETLINK": "41 16 3",
    "sendmsg, which passes descriptors": "46 -1",
    "sched_getaffinity, which tells the host's size": "204",
    "bind": "49 -1",
    "splice": "275 -1",
    "ioctl(TIOCSTI)": "16 -1 0x5412",
    "futex(FUTEX_LOCK_PI)": "202 0 6",
    "prlimit64, to set a limit": "302 0 2 1",
    "prctl(PR_SET_DUMPABLE)": "157 4 1",
    "unlinkat": "263 -100 /work/none",
}


def test_a_call_outside_its_allowlist_does_not_exist(host, program):
    _, (unix_socket, *errors) = host.start(program, "41 1 1", *NEVER_ALLOWED.values())
    assert dict(zip(NEVER_ALLOWED, errors, strict=True)) == dict.fromkeys(
        NEVER_ALLOWED, errno.ENOSYS
    )
    assert unix_socket == (0 if program == "workerd" else errno.ENOSYS)


def test_its_memory_is_bounded_on_any_host(host, program):
    small = host.start(program, mapping(600), mapping(600), memory_mb=64)
    large = host.start(program, mapping(600), mapping(600), memory_mb=512)
    assert (small[1], large[1]) == ([0, errno.ENOMEM], [0, 0])


def test_esbuild_has_limits_on_cpu_time_and_files(host):
    limits = Path(f"/proc/{host.start('esbuild')[0]}/limits").read_text().splitlines()
    hard = {line[:26].strip(): line[26:].split()[1] for line in limits}
    assert (hard["Max cpu time"], hard["Max file size"]) == ("60", str(256 * MB))
    assert (hard["Max core file size"], hard["Max processes"]) == ("0", "256")


def test_esbuild_ends_with_its_request_and_leaves_no_jail(host):
    reply, _ = host.send("esbuild", host.new_directory("esbuild"), "231 3")
    assert os.waitstatus_to_exitcode(host.helper.receive(reply)[0]) == 3
    pid, _ = host.start("esbuild")
    host.reply.shutdown(socket.SHUT_WR)
    assert host.helper.receive(host.reply)[0] == signal.SIGKILL
    assert not process.is_alive(pid) and not host.leftovers()


def test_workerd_outlives_its_helper_and_the_next_one_finds_and_removes_it(host, stack):
    directory = host.new_directory("workerd")
    pid, _ = host.start("workerd", directory=directory)
    other = Helper(stack, host.top, "other")
    other.ask(REMOVE, directory.name)
    host.helper.socket.close()
    host.helper.process.wait()

    successor = Helper(stack, host.top, "ours")
    assert successor.ask(FIND, directory.name)[0] == pid
    successor.ask(REMOVE, directory.name)
    assert not process.is_alive(pid) and not host.leftovers()


def test_a_second_start_leaves_the_first_jail_alone(host):
    directory = host.new_directory("workerd")
    pid, _ = host.start("workerd", directory=directory)
    with pytest.raises(Refused, match="File exists"):
        host.start("workerd", directory=directory)
    assert host.helper.ask(FIND, directory.name)[0] == pid


def test_only_a_real_directory_of_hutchds_becomes_a_jail(host, program):
    linked, foreign = host.new_directory(program), host.new_directory(program)
    linked.rename(host.top / "decoy")
    linked.symlink_to(host.top / "decoy")
    os.chown(foreign, 0, 0)
    for directory, why in [(linked, "symbolic links"), (foreign, "not hutchd's")]:
        with pytest.raises(Refused, match=why):
            host.start(program, directory=directory)
    with pytest.raises(Refused, match="no machine's id"):
        host.start(program, directory=Path("f" * 31))
    assert not host.leftovers()


@pytest.mark.parametrize("part", ["workerd", ".", "../.."])
@pytest.mark.parametrize("how", ["owner", "group", "mode"])
def test_root_starts_no_program_that_hutchd_could_have_changed(host, part, how):
    if how == "owner":
        os.chown(host.template / part, USER, USER)
    elif how == "group":
        os.chown(host.template / part, 0, USER)
        (host.template / part).chmod(0o775)
    else:
        (host.template / part).chmod(0o757)
    with pytest.raises(Refused, match="root cannot trust"):
        host.start("workerd")


def test_a_program_is_found_as_soon_as_it_is_installed(host):
    host.template.rename(host.top / "cache/build")
    with pytest.raises(Refused, match="--install-template isolate"):
        host.start("workerd")
    host.template.symlink_to("../build")
    assert process.is_alive(host.start("workerd")[0])


def test_a_program_that_cannot_run_is_reported_and_leaves_no_jail(host, program):
    (host.template / program).chmod(0o644)
    with pytest.raises(Refused, match=f"cannot run /{program}"):
        host.start(program)
    assert not host.leftovers()


def test_without_root_or_user_namespaces_nothing_runs(stack, probe, program):
    """The limit is that of a user namespace around the helper, not the host's."""
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    wrapper = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", script, "sh"]
    host = Host(stack, probe, as_user=True, wrapper=wrapper)
    with pytest.raises(Refused, match=r"need a user namespace.*start hutchd as root"):
        host.start(program)
    assert not host.leftovers()


def test_the_watchdog_gives_an_isolate_one_requests_cpu_time(host, stack):
    limit_ms, directory = 200, host.new_directory("workerd")
    pid, (pidfd, _) = host.helper.receive(host.send("workerd", directory, "spin")[0])
    stack.callback(end, pidfd)

    def used_ms():
        return process.cpu_ticks(pid) * 1000 // os.sysconf("SC_CLK_TCK")

    deadline = host.helper.runtime / directory.name
    deadline.write_bytes(DEADLINE.pack(pid, 1, 2**62, limit_ms, 0))
    os.chown(deadline, USER, USER)
    lock = os.open(host.helper.runtime, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    host.helper.call(pack(START_WATCHDOG), [lock])
    wait_until(lambda: used_ms() > limit_ms, "earlier requests have used more than the limit")
    before = used_ms()
    os.close(lock)
    wait_until(lambda: process.fields(pid)["State"][0] == "T", "it stands still")
    assert used_ms() >= before + limit_ms
