"""Plays hutchd towards a real hutch-privileged, for which a shell stands in for QEMU."""

import os
import signal
import socket
import struct
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

from .paths import BUILD
from .wait import wait_until

# From helpers/privileged/protocol.h.
REMOVE_SOCKET, RUN_PROXY, START_WATCHDOG, CREATE, SPAWN, FIND, OPEN_MEMORY = 6, *range(8, 14)
CONFINE_WORKER, KILL, DESTROY, START_WORKERD, RUN_ESBUILD, REMOVE = range(15, 21)
REQUEST = struct.Struct("I36s7I16I")
REPLY = struct.Struct("iI248s")
DEADLINE = struct.Struct("5q")

USER = 0x7FD00000
JAIL_UIDS = range(0x70000000, 0x7F800000)
CGROUPS = Path("/sys/fs/cgroup/hutch")
HAS_CGROUPS = (CGROUPS.parent / "cgroup.controllers").exists()
SHELL = os.path.realpath("/bin/sh")
WAIT = "echo ready; exec sleep 1000"


class Refused(Exception):
    pass


def pack(verb, machine="", pid=0, numbers=(), cpus=0, memory_mb=256):
    places = [*numbers, *[0] * (16 - len(numbers))]
    return REQUEST.pack(
        verb, machine.encode(), cpus, memory_mb, pid, 0, 0, 0, len(numbers), *places
    )


class Helper:
    """A real helper, for a state directory of its own."""

    def __init__(self, stack, top, name, as_user=False, wrapper=()):
        self.stack = stack
        self.state, self.runtime = top / name, top / "run" / name
        self.socket_path = top / f"{name}.sock"
        for directory in (self.state / "machines", self.runtime):
            directory.mkdir(parents=True, exist_ok=True)
            os.chown(directory, USER, USER)
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        programs = [SHELL, BUILD / "hutch-egress", BUILD / "hutch-watchdog"]
        arguments = [self.state, self.runtime, str(USER), *programs, "", "", self.socket_path]
        arguments += [top / "missing", top / "cache"]
        if as_user:
            os.chown(top / "run", USER, USER)
        with theirs, open(BUILD / "hutch-privileged", "rb") as program:
            self.process = subprocess.Popen(
                [*wrapper, f"/proc/self/fd/{program.fileno()}", *arguments],
                pass_fds=[program.fileno()],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                user=USER if as_user else None,
            )
        stack.callback(self.process.wait)
        stack.enter_context(self.socket)
        self.cpus = int(not as_user and HAS_CGROUPS)

    def send(self, message, fds=()):
        """Returns the socket for the reply."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(self.socket, [message], [theirs.fileno(), *fds])
        return self.stack.enter_context(ours)

    def call(self, message, fds=()):
        return self.receive(self.send(message, fds))

    def receive(self, reply_socket):
        reply, received, _, _ = socket.recv_fds(reply_socket, REPLY.size, 3)
        for fd in received:
            self.stack.callback(os.close, fd)
        error, value, text = REPLY.unpack(reply)
        if error:
            assert not received
            raise Refused(text.rstrip(b"\0").decode())
        return value, received

    def ask(self, verb, machine="", **members):
        return self.call(pack(verb, machine, **{"cpus": self.cpus, **members}))

    def directory(self, machine):
        return self.state / "machines" / machine

    def new_directory(self, machine=None):
        machine = machine or uuid.uuid4().hex
        self.stack.callback(remove_cgroup, machine)
        self.directory(machine).mkdir(0o755)
        (self.directory(machine) / "disk-0.qcow2").touch()
        os.chown(self.directory(machine), USER, USER)
        return machine

    def create(self):
        machine = self.new_directory()
        self.ask(CREATE, machine)
        return machine

    def spawn(self, machine, script):
        """Returns the shell's output, as a file."""
        output, writing = os.pipe()
        file = self.stack.enter_context(open(output))  # noqa: SIM115
        with open(os.memfd_create("arguments"), "wb", 0) as arguments, open(writing, "wb"):
            arguments.write(b"-c\0" + script.encode() + b"\0")
            self.call(pack(SPAWN, machine, numbers=[1]), [arguments.fileno(), writing])
        return file

    def start(self):
        """A machine whose process waits, and its pid."""
        machine = self.create()
        assert self.spawn(machine, WAIT).readline() == "ready\n"
        pid, (pidfd, _) = self.ask(FIND, machine)
        self.stack.callback(end, pidfd)
        return machine, pid


def remove_cgroup(machine):
    def is_gone():
        with suppress(OSError):
            (CGROUPS / machine).rmdir()
        return not (CGROUPS / machine).exists()

    wait_until(is_gone, "the cgroup is empty")


def end(pidfd):
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
