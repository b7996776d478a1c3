"""Host processes, as /proc shows them."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .paths import SANITIZED


def fields(pid: int, file: str = "status") -> dict[str, str]:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def memory(pid: int, *names: str, file: str = "status") -> int:
    """The sum, in bytes, of fields such as VmRSS."""
    values = fields(pid, file)
    return sum(int(values[name].split()[0]) * 1024 for name in names)


def private_memory(pid: int) -> int:
    """The bytes that ending the process would free, apart from cached files."""
    return memory(pid, "Anonymous", "Swap", file="smaps_rollup")


def reset_peak_memory(pid: int) -> None:
    """Makes VmHWM count from now."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")


@contextmanager
def growing_less_than(limit: int, pid: int) -> Iterator[None]:
    """Bounds the peak of its memory in the block, unless most of that is a sanitizer's."""
    reset_peak_memory(pid)
    before = memory(pid, "VmRSS")
    yield
    growth = memory(pid, "VmHWM") - before
    assert SANITIZED or growth < limit, f"process {pid} has grown by {growth} bytes"


def is_alive(pid: int) -> bool:
    """A zombie is not: how soon an orphan is reaped is up to the host's init."""
    try:
        return fields(pid)["State"][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def descriptors(pid: int) -> dict[int, str]:
    """What each open descriptor refers to."""
    targets = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets[int(link.name)] = os.readlink(link)
    return targets


def command_lines() -> Iterator[tuple[int, list[str]]]:
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            yield int(entry.name), os.fsdecode((entry / "cmdline").read_bytes()).split("\0")


def children(pid: int) -> set[int]:
    """Zombies included."""
    found = set()
    for other, _ in command_lines():
        with suppress(FileNotFoundError, ProcessLookupError):
            if int(fields(other)["PPid"]) == pid:
                found.add(other)
    return found


def descendants(pid: int) -> set[int]:
    found = children(pid)
    return found.union(*map(descendants, found))


def cpu_ticks(pid: int) -> int:
    """User and system time."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(after_name[11]) + int(after_name[12])


def are_resting(pids: Collection[int]) -> bool:
    """Whether a second passes in which none of them uses a tick of CPU time."""
    before = [cpu_ticks(pid) for pid in pids]
    time.sleep(1)
    return [cpu_ticks(pid) for pid in pids] == before


def mounted(pid: int) -> list[str]:
    """The sources of its mounts; none if it is gone."""
    try:
        lines = Path(f"/proc/{pid}/mounts").read_text().splitlines()
    except OSError:
        return []
    return [re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), line.split()[0]) for line in lines]
