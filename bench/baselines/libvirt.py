"""Machines under libvirt's embedded driver.

The library is called through ctypes, so that the benchmarks need nothing that hutch does not.
"""

import ctypes
import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from harness import Daemon, Json, Sandbox

from ..host import await_exit
from . import domain
from .machine import Boot, Launcher, Machine, Place

# No jail and no cgroup: the baseline does less than hutch, never more.
DRIVER_SETTINGS = """
stdio_handler = "file"
security_driver = "none"
seccomp_sandbox = 0
user = "+0"
group = "+0"
dynamic_ownership = 0
namespaces = []
cgroup_controllers = []
"""
START_PAUSED = 1
CLONE_NEWNS = 0x20000


def _hide_kvm(cover: Path) -> None:
    """libvirt probes KVM even for emulated machines. As long as its user could write to the device
    and yet the probe failed, it probes again at every start.
    """
    if not Path("/dev/kvm").exists():
        return
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) < 0:
        raise OSError(ctypes.get_errno(), "cannot enter a new mount namespace")
    cover.touch(0o600)
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    subprocess.run(["mount", "--bind", "--read-only", cover, "/dev/kvm"], check=True)


class Driver:
    """A process can have one."""

    def __init__(self, root: Path) -> None:
        self.root = root
        os.environ["LIBVIRT_DEBUG"] = "error"
        # It has the call for QMP, and brings libvirt's other calls with it.
        self._library = ctypes.CDLL("libvirt-qemu.so.0")
        self._library.virGetLastErrorMessage.restype = ctypes.c_char_p

        (root / "etc").mkdir(parents=True)
        (root / "etc/qemu.conf").write_text(DRIVER_SETTINGS)
        self.call("virEventRegisterDefaultImpl")
        threading.Thread(target=self._run_events, daemon=True).start()
        self.connection = self.make(
            "virConnectOpen", f"qemu:///embed?root={quote(str(root))}".encode()
        )

    def call(self, name: str, *arguments: object) -> None:
        """For a function that returns a status."""
        if self._library[name](*arguments) < 0:
            raise self._error(name)

    def make(self, name: str, *arguments: object) -> ctypes.c_void_p:
        """For a function that returns an object."""
        function = self._library[name]
        function.restype = ctypes.c_void_p
        if not (pointer := function(*arguments)):
            raise self._error(name)
        return ctypes.c_void_p(pointer)

    def _run_events(self) -> None:
        while True:
            self.call("virEventRunDefaultImpl")

    def _error(self, name: str) -> RuntimeError:
        return RuntimeError(f"{name}: {self._library.virGetLastErrorMessage().decode()}")


class Domain(Machine):
    def __init__(self, driver: Driver, name: str, xml: bytes) -> None:
        self._driver, self._name, self._xml = driver, name, xml
        self._handle: ctypes.c_void_p | None = None

    def start(self) -> None:
        self._hold("virDomainCreateXML", self._xml, START_PAUSED)

    def converse(self, command: Json) -> Json:
        reply = ctypes.c_char_p()
        text = json.dumps(command).encode()
        self._driver.call("virDomainQemuMonitorCommand", self._handle, text, ctypes.byref(reply), 0)
        return json.loads(reply.value or "")

    def end(self) -> None:
        """By a signal, since virDomainDestroy sleeps between its looks at the process."""
        if self._handle:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            await_exit(self.pid)
            self._release()

    def save(self, path: Path) -> None:
        self._driver.call("virDomainSave", self._handle, bytes(path))
        self._release()

    def restore(self, path: Path) -> None:
        self._driver.call("virDomainRestore", self._driver.connection, bytes(path))
        self._hold("virDomainLookupByName", self._name.encode())

    def _hold(self, function: str, *arguments: object) -> None:
        self._handle = self._driver.make(function, self._driver.connection, *arguments)
        self.pid = int((self._driver.root / f"run/qemu/{self._name}.pid").read_text())

    def _release(self) -> None:
        self._driver.call("virDomainFree", self._handle)
        self._handle = None


class Libvirt(Launcher):
    name = "libvirt alone"

    def __init__(self, daemon: Daemon, sandbox: Sandbox, scratch: Path) -> None:
        record = f"virt/run/qemu/hutch-{daemon.machine_dir(sandbox).name}.xml"
        self._status = (daemon.run_dir / record).read_text()
        self._kvm = daemon.api.get("/status")["accelerator"] == "kvm"
        if not self._kvm:
            _hide_kvm(scratch / "no-kvm")
        self._driver = Driver(scratch / "virt")

    def prepare(self, place: Place, boot: Boot | None) -> Domain:
        name = place.directory.name
        xml = domain.describe(self._status, name, place, boot, self._kvm)
        return Domain(self._driver, name, xml)
