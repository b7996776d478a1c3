"""Restores and boots guests without hutchd and without a jail. Any thread may call."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.paths import INITRAMFS

from .link import Link
from .machine import Boot, Launcher, Machine, Place
from .model import Model
from .transport import dial


@dataclass(frozen=True)
class Guest:
    machine: Machine
    link: Link
    seconds: float  # from QEMU's start to the guest's answer to a first request


class Baseline:
    def __init__(self, model: Model, launcher: Launcher, scratch: Path) -> None:
        self.model, self.launcher, self.scratch = model, launcher, scratch
        self._empty_layer = scratch / "empty.qcow2"
        command = ["qemu-img", "create", "-qf", "qcow2", self._empty_layer, f"{model.disk_mb}M"]
        subprocess.run(list(map(str, command)), check=True)

    @contextmanager
    def restored(self, snapshot: Path | None = None) -> Iterator[Guest]:
        """By default from the template snapshot. The snapshot's memory must be one file."""
        snapshot = snapshot or self.model.snapshot
        with self.prepared(snapshot, None) as (machine, place):
            start = time.perf_counter()
            machine.start()
            machine.execute("migrate-incoming", uri=f"file:{snapshot / 'devices'}")
            machine.execute("cont")  # takes effect once the state is loaded
            while machine.execute("query-status")["status"] == "inmigrate":
                pass
            with self.link(place) as link:
                link.ask("guest.ping")
                yield Guest(machine, link, time.perf_counter() - start)

    @contextmanager
    def booted(self) -> Iterator[Guest]:
        with self.prepared(self.model.snapshot, self.boot) as (machine, place):
            start = time.perf_counter()
            machine.start()
            machine.execute("cont")
            with self.link(place) as link:
                link.ask("guest.ping")
                yield Guest(machine, link, time.perf_counter() - start)

    @property
    def boot(self) -> Boot:
        return Boot(INITRAMFS, self.model.kernel_arguments)

    def dial(self, place: Place) -> socket.socket:
        return dial(place, self.model.transport)

    def link(self, place: Place) -> Link:
        try:
            return Link(self.dial(place))
        except (ConnectionError, EOFError):
            # A restored guest resets vsock once.
            return Link(self.dial(place))

    @contextmanager
    def prepared(self, snapshot: Path, boot: Boot | None) -> Iterator[tuple[Machine, Place]]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as directory:
            place = Place(Path(directory))
            self._populate(place.directory, snapshot)
            machine = self.launcher.prepare(place, boot)
            try:
                yield machine, place
            finally:
                machine.end()

    def _populate(self, directory: Path, snapshot: Path) -> None:
        """With the snapshot's own files, but for the disk's top layer, which the guest writes."""
        *lower, top = [f"disk-{layer}.qcow2" for layer in range(self.model.layers)]
        for name in ("root.erofs", "memory", *lower):
            (directory / name).hardlink_to(snapshot / name)
        source = snapshot / top if (snapshot / top).exists() else self._empty_layer
        shutil.copyfile(source, directory / top)
