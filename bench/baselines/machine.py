"""What the two ways to start a baseline's QEMU have in common."""

import random
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from harness import Json
from harness.paths import CACHE

KERNEL = CACHE / "kernel/vmlinux"


@dataclass(frozen=True)
class Boot:
    """A machine that boots has ordinary memory, in place of a snapshot's file."""

    initramfs: Path
    kernel_arguments: str


@dataclass(frozen=True)
class Place:
    directory: Path

    # hutchd draws its guests' addresses from higher up.
    cid: int = field(default_factory=lambda: random.randrange(1 << 28, 1 << 30))

    @property
    def link_socket(self) -> Path:
        return self.directory / "link"


class Machine(ABC):
    """All that can be done before QEMU starts has been done."""

    pid: int

    @abstractmethod
    def start(self) -> None:
        """Returns once QEMU takes commands. Its vCPUs are stopped."""

    @abstractmethod
    def converse(self, command: Json) -> Json:
        """Returns QEMU's reply over QMP."""

    @abstractmethod
    def end(self) -> None:
        """Returns once QEMU is gone, if it ever started."""

    def execute(self, name: str, **arguments: object) -> Json:
        reply = self.converse({"execute": name, "arguments": arguments})
        if "error" in reply:
            raise RuntimeError(f"QEMU refused '{name}': {reply['error']['desc']}")
        return reply["return"]


class Launcher(ABC):
    name: str

    @abstractmethod
    def prepare(self, place: Place, boot: Boot | None) -> Machine:
        """Without `boot`, the machine will wait for its devices' state."""
