"""Create, exec and list on a host with many sandboxes, beside one with a tenth of them.

Each host is a daemon of its own. They take turns, and the one that waits is stopped with all its
QEMUs, so that the small one does not pay for the large one's idle guests.
"""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from typing import NamedTuple, Self

from harness import Daemon

from ..client import Client, request
from ..figure import MB, Figure, Series, Target
from ..rig import LIFETIME_MS, SHORT_LOOK, Rig, remove, settle, time_create
from ..workload import exec_request, time_exec

PAUSED_PER_LIVE = 10
ORDER = {"template": "tiny", "cpus": 1, "memory_mb": 128, "timeout_ms": LIFETIME_MS}
LIST = request("GET", "/sandboxes")

# In one turn.
CREATES, EXECS, LISTS = 10, 60, 6


class Turn(NamedTuple):
    creates: list[float]
    execs: list[float]
    rows: list[float]


def _add(daemon: Daemon, count: int, *, paused: bool) -> None:
    def add(number: int) -> None:
        sandbox = daemon.create(**ORDER)
        if paused:
            sandbox.pause()
        if number % 100 == 0:
            print(f"  {number} of {count} {'paused' if paused else 'live'}", file=sys.stderr)

    workers = ThreadPoolExecutor(2 * len(os.sched_getaffinity(0)))
    try:
        list(workers.map(add, range(1, count + 1)))
    finally:
        workers.shutdown(cancel_futures=True)


def _signal(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Host:
    """Its paused sandboxes are slow to make, so they stay for the next launcher or run."""

    def __init__(self, rig: Rig, live: int) -> None:
        directory = (rig.options.keep or rig.daemon.directory).resolve() / f"scale-{live}"
        directory.mkdir(exist_ok=True)
        self.daemon = Daemon(directory, launcher=rig.launcher)
        self.live, self.paused = live, live * PAUSED_PER_LIVE
        self.name = f"{self.live:,} live and {self.paused:,} paused"
        self._pids: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _signal(self._pids, signal.SIGCONT)
        try:
            if self.daemon.running:
                self._remove_live()
                self.daemon.stop()
        finally:
            # Not Daemon.close(), which would remove the paused ones too.
            _signal(self.daemon.qemu_pids(), signal.SIGKILL)
            shutil.rmtree(self.daemon.run_dir, ignore_errors=True)

    def fill(self) -> None:
        """Leaves the host stopped."""
        self.daemon.start()
        found = self.daemon.api.get("/status")["sandboxes"]
        _add(self.daemon, self.paused - found["paused"], paused=True)
        _add(self.daemon, self.live - found["running"], paused=False)
        # The usual pool, which a size gets once it has been asked for twice.
        self.daemon.restart(pool_size=None)
        for _ in range(2):
            remove(self.daemon.create(**ORDER))
        self._stop()

    def take_turn(self) -> Turn:
        with self._awake(), Client(self.daemon, room=16 * MB) as client:
            entries = client.time(LIST).json
            assert len(entries) == self.live + self.paused, f"{len(entries)} sandboxes are left"
            command = exec_request(next(it["id"] for it in entries if it["state"] == "running"))
            return Turn(
                [self._create(client) for _ in range(CREATES)],
                self._after_settling(lambda: time_exec(client, command), EXECS),
                self._after_settling(lambda: client.time(LIST).seconds / len(entries), LISTS),
            )

    def _create(self, client: Client) -> float:
        settle(self.daemon, SHORT_LOOK)
        return time_create(self.daemon, client, ORDER)

    def _after_settling(self, sample: Callable[[], float], count: int) -> list[float]:
        settle(self.daemon, SHORT_LOOK)
        return [sample() for _ in range(count)]

    @contextmanager
    def _awake(self) -> Iterator[None]:
        _signal(self._pids, signal.SIGCONT)
        settle(self.daemon)
        yield
        self._stop()

    def _stop(self) -> None:
        settle(self.daemon)
        self._pids = {self.daemon.pid, *self.daemon.qemu_pids()}
        _signal(self._pids, signal.SIGSTOP)

    def _remove_live(self) -> None:
        for entry in self.daemon.api.get("/sandboxes"):
            if entry["state"] == "running":
                self.daemon.sandbox(entry["id"]).remove()


def measure(rig: Rig) -> Iterator[Figure]:
    rig.restart(pool_size=0)
    with Host(rig, rig.options.scale) as large, Host(rig, rig.options.scale // 10) as small:
        small.fill()
        large.fill()
        turns = rig.interleave(large.take_turn, small.take_turn, seconds=6)
        for index, name in enumerate(["create", "exec of `true`", "a row of the list"]):
            ours, theirs = (list(chain(*(turn[index] for turn in side))) for side in turns)
            yield Figure(
                Series(f"{name}, with {large.name}", ours),
                Series(f"with {small.name}", theirs),
                "seconds",
                Target("within", 1.3),
            )
