"""Creates a second, sustained, beside bare restores on all cores."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ..baselines import Baseline
from ..client import Client, request
from ..figure import Figure, Series, Target
from ..rig import Rig

# Twice the cores, so that none is idle while a worker waits.
WORKERS = 2 * len(os.sched_getaffinity(0))

# What ends in the run-up is not counted: the pool's stock would pass for a rate.
RUN_UP_SECONDS, COUNTED_SECONDS = 1, 3


def _rate(cycle: Callable[[], None]) -> float:
    begin = time.perf_counter() + RUN_UP_SECONDS
    end = begin + COUNTED_SECONDS

    def work(_: int) -> float:
        """A cycle that crosses an end of the window counts in part."""
        cycles = 0.0
        while (start := time.perf_counter()) < end:
            cycle()
            stop = time.perf_counter()
            cycles += max(0, min(stop, end) - max(start, begin)) / (stop - start)
        return cycles

    with ThreadPoolExecutor(WORKERS) as workers:
        return sum(workers.map(work, range(WORKERS))) / COUNTED_SECONDS


def _create_and_remove(rig: Rig) -> None:
    with Client(rig.daemon) as client:
        created = client.time(request("POST", "/sandboxes", rig.create_body))
        client.time(request("DELETE", f"/sandboxes/{created.json['id']}"))


def _restore_and_end(baseline: Baseline) -> None:
    with baseline.restored():
        pass


def measure(rig: Rig) -> Iterator[Figure]:
    baseline = rig.baseline()
    creates, restores = rig.interleave(
        lambda: _rate(lambda: _create_and_remove(rig)),
        lambda: _rate(lambda: _restore_and_end(baseline)),
        seconds=0,
    )
    yield Figure(
        Series("creates, sustained", creates),
        Series(f"restores by {baseline.launcher.name}, on all cores", restores),
        "per second",
        Target("reaches", 0.7),
    )
