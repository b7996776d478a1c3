"""What the daemon holds on the host, and whether that has grown."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import Daemon, process

MB = 1 << 20

# For caches that fill up to their limits, and for pages that are only partly in use.
MEMORY_TOLERANCE = 3 * MB
# A directory keeps the blocks that it once needed.
DISK_TOLERANCE = MB // 4

# What grows on purpose, by the start of its path in the state directory.
KEPT = {"hutch.db": "the database", "audit/": "the audit trail"}


@dataclass(frozen=True)
class Resources:
    things: dict[str, Counter[str]]  # none of which may become more
    memory: int
    disk: int
    kept: Counter[str]  # bytes

    @classmethod
    def of(cls, daemon: Daemon) -> "Resources":
        sizes = _sizes(daemon)
        kept: Counter[str] = Counter()
        for path in list(sizes):
            for start, name in KEPT.items():
                if path.startswith(f"{daemon.state_dir}/{start}"):
                    kept[name] += sizes.pop(path)

        proc = Path(f"/proc/{daemon.pid}")
        mounts = (proc / "mounts").read_text().splitlines()
        homes = (str(daemon.run_dir), str(daemon.state_dir))
        things = {
            "threads": _names(list(proc.glob("task/*"))),
            "descriptors": list(process.descriptors(daemon.pid).values()),
            "processes": _names(
                [Path(f"/proc/{pid}") for pid in daemon.qemu_pids() | daemon.helper_pids()]
            ),
            "mounts": [line for line in mounts if any(home in line for home in homes)],
            "files": list(sizes),
        }
        return cls(
            {kind: Counter(map(_without_numbers, names)) for kind, names in things.items()},
            process.private_memory(daemon.pid),
            sum(sizes.values()),
            kept,
        )

    def excess_over(self, before: "Resources") -> list[str]:
        excess = [
            f"more {kind} than before: {dict((now - before.things[kind]).most_common(10))}"
            for kind, now in self.things.items()
            if now.total() > before.things[kind].total()
        ]
        for kind, growth, tolerance in (
            ("memory", self.memory - before.memory, MEMORY_TOLERANCE),
            ("disk", self.disk - before.disk, DISK_TOLERANCE),
        ):
            if growth > tolerance:
                excess.append(f"{kind} has grown by {growth / MB:.2f} MB")
        return excess

    def beside(self, before: "Resources") -> list[str]:
        def row(name: str, *cells: object) -> str:
            return f"{name:<24}" + "".join(f"{cell:>10}" for cell in cells)

        def sizes(name: str, *values: int) -> str:
            return row(f"{name}, MB", *(f"{value / MB:.2f}" for value in values))

        return [
            row("at rest", "before", "after", "may grow"),
            sizes("memory", before.memory, self.memory, MEMORY_TOLERANCE),
            sizes("disk", before.disk, self.disk, DISK_TOLERANCE),
            *(row(k, before.things[k].total(), now.total(), 0) for k, now in self.things.items()),
            "",
            row("kept on purpose", "before", "after"),
            *(sizes(name, before.kept[name], self.kept[name]) for name in KEPT.values()),
        ]


def _sizes(daemon: Daemon) -> dict[str, int]:
    """The bytes that each file takes up. Of hard links, the first has them."""
    sizes, seen = {}, set()
    for path in daemon.files():
        with suppress(FileNotFoundError):
            status = path.lstat()
            inode = (status.st_dev, status.st_ino)
            sizes[str(path)] = 0 if inode in seen else status.st_blocks * 512
            seen.add(inode)
    return sizes


def _names(tasks: list[Path]) -> list[str]:
    names = []
    for task in tasks:
        with suppress(FileNotFoundError, ProcessLookupError):
            names.append((task / "comm").read_text().strip())
    return names


def _without_numbers(name: str) -> str:
    return re.sub(r"[0-9a-f]{8,}|\d+", "#", name)
