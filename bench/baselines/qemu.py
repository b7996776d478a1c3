"""Bare QEMU, on the command line that hutchd gave to a sandbox's."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from harness import Json, Sandbox

from ..client import set_timeouts
from .machine import KERNEL, Boot, Launcher, Machine, Place
from .options import Option, split, without_snapshot


def _for_boot(options: list[Option], boot: Boot) -> list[Option]:
    return [
        *without_snapshot(options),
        ["-kernel", str(KERNEL)],
        ["-initrd", str(boot.initramfs)],
        ["-append", boot.kernel_arguments],
    ]


class Process(Machine):
    """Like hutchd's, it finds its files in its directory, and inherits its listening sockets."""

    def __init__(self, program: str, options: list[Option], place: Place) -> None:
        self._place = place
        self._cleanup = ExitStack()
        self._inherited: list[int] = []
        self._qmp_path = place.directory / "qmp"
        self._command = [program, *(word for it in options for word in self._relocate(it))]

    def _relocate(self, option: Option) -> Option:
        name, value = option[0], option[-1]
        if name == "-chardev" and value.startswith("socket,"):
            path = self._qmp_path if "id=monitor" in value else self._place.link_socket
            return [name, re.sub(r"\bfd=\d+", f"fd={self._listen(path)}", value)]
        if name == "-device" and "vhost-vsock" in value:
            return [name, f"vhost-vsock-device,guest-cid={self._place.cid}"]
        return option

    def _listen(self, path: Path) -> int:
        listener = self._cleanup.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        self._inherited.append(listener.fileno())
        return listener.fileno()

    def start(self) -> None:
        listeners = self._cleanup.pop_all()
        self._qmp = set_timeouts(self._cleanup.enter_context(socket.socket(socket.AF_UNIX)))
        self._qmp.connect(str(self._qmp_path))
        self._replies = self._cleanup.enter_context(self._qmp.makefile("rb"))
        with listeners:
            qemu = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                cwd=self._place.directory,
                pass_fds=self._inherited,
            )
        self._cleanup.callback(qemu.wait)
        self._cleanup.callback(qemu.kill)
        self.pid = qemu.pid
        self.execute("qmp_capabilities")

    def converse(self, command: Json) -> Json:
        self._qmp.sendall(json.dumps(command).encode())
        for message in map(json.loads, self._replies):
            if "return" in message or "error" in message:
                return message
        raise EOFError("the baseline's QEMU has exited")

    def end(self) -> None:
        self._cleanup.close()


class Qemu(Launcher):
    name = "bare QEMU"

    def __init__(self, sandbox: Sandbox) -> None:
        words = Path(f"/proc/{sandbox.qemu_pid}/cmdline").read_text().split("\0")[:-1]
        self._program = words[0]
        self._options = [option for option in split(words[1:]) if option[0] != "-sandbox"]

    def prepare(self, place: Place, boot: Boot | None) -> Process:
        options = _for_boot(self._options, boot) if boot else self._options
        return Process(self._program, options, place)
