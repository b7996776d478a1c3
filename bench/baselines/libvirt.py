"""libvirt's own save and restore, on its embedded driver.

The library is called through ctypes, so that the benchmarks need nothing that hutch does not.
"""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from . import domain
from .guest import Guest

# No jail and no cgroup: the baseline does less than hutch, never more.
DRIVER_SETTINGS = """
stdio_handler = "file"
security_driver = "none"
user = "+0"
group = "+0"
dynamic_ownership = 0
namespaces = []
cgroup_controllers = []
"""


class Libvirt:
    """Runs one guest at a time."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self.save_file = guest.scratch / "saved"
        os.environ["LIBVIRT_DEBUG"] = "error"
        self._library = ctypes.CDLL("libvirt.so.0")
        self._library.virGetLastErrorMessage.restype = ctypes.c_char_p

        root = guest.scratch / "libvirt"
        (root / "etc").mkdir(parents=True)
        (root / "etc/qemu.conf").write_text(DRIVER_SETTINGS)
        self._call("virEventRegisterDefaultImpl")
        threading.Thread(target=self._run_events, daemon=True).start()
        uri = f"qemu:///embed?root={quote(str(root))}"
        self._connection = self._make("virConnectOpen", uri.encode())
        self._domain: ctypes.c_void_p | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        xml = domain.describe(self._guest, self._guest.new_disk())
        self._domain = self._make("virDomainCreateXML", self._connection, xml, 0)
        try:
            yield
        finally:
            if self._domain:
                self._end("virDomainDestroy")
            self.save_file.unlink(missing_ok=True)

    def save(self) -> None:
        self._end("virDomainSave", bytes(self.save_file))

    def restore(self) -> None:
        self._call("virDomainRestore", self._connection, bytes(self.save_file))
        self._domain = self._make("virDomainLookupByName", self._connection, domain.NAME.encode())

    def _end(self, name: str, *arguments: object) -> None:
        self._call(name, self._domain, *arguments)
        self._call("virDomainFree", self._domain)
        self._domain = None

    def _run_events(self) -> None:
        while True:
            self._call("virEventRunDefaultImpl")

    def _call(self, name: str, *arguments: object) -> None:
        """For a function that returns a status."""
        if self._library[name](*arguments) < 0:
            raise self._error(name)

    def _make(self, name: str, *arguments: object) -> ctypes.c_void_p:
        """For a function that returns an object."""
        function = self._library[name]
        function.restype = ctypes.c_void_p
        if not (pointer := function(*arguments)):
            raise self._error(name)
        return ctypes.c_void_p(pointer)

    def _error(self, name: str) -> RuntimeError:
        return RuntimeError(f"{name}: {self._library.virGetLastErrorMessage().decode()}")
