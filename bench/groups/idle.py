"""What idle sandboxes cost the host, in memory and in CPU."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from harness import Daemon, process

from ..figure import Figure, Series, Target
from ..host import cpu_seconds, proportional_memory
from ..rig import Rig
from ..workload import FIRST_COMMAND

PAIRS_PER_ROUND = 5
SANDBOXES = 100

# For some time after its start, a guest's kernel has deferred work.
REST_SECONDS = 20
WINDOW_SECONDS = 5


def _daemon_pids(daemon: Daemon) -> set[int]:
    """hutchd and its helpers."""
    return {daemon.pid} | daemon.helper_pids()


def measure_memory(rig: Rig) -> Iterator[Figure]:
    """Both kinds run at once, so they have equal shares of the pages that all of them map."""

    def daemon_memory() -> int:
        return sum(map(process.private_memory, _daemon_pids(rig.daemon)))

    baseline = rig.baseline()
    rig.settle()
    before = daemon_memory()
    ours, theirs = [], []
    with ExitStack() as running:
        for _ in range(rig.rounds * PAIRS_PER_ROUND):
            sandbox = rig.create()
            sandbox.run(FIRST_COMMAND)
            ours.append(sandbox.qemu_pid)
            guest = running.enter_context(baseline.restored())
            guest.link.ask("guest.renew", thaw=True)
            guest.link.run(FIRST_COMMAND)
            theirs.append(guest.machine.pid)
            rig.settle()
        share = max(0, daemon_memory() - before) / len(ours)
        yield Figure(
            Series("an idle sandbox's PSS", [proportional_memory(pid) + share for pid in ours]),
            Series(f"restored by {baseline.launcher.name}", list(map(proportional_memory, theirs))),
            "bytes",
            Target("within", 1.1),
        )


def _read_clocks(pids: set[int]) -> dict[int, float]:
    """Of those that are still there: the pool shrinks once the demand has passed."""
    clocks = {}
    for pid in pids:
        with suppress(ProcessLookupError):
            clocks[pid] = cpu_seconds(pid)
    return clocks


def _cores_used(*groups: set[int]) -> list[float]:
    """By each group of processes, over one window."""
    start, before = time.perf_counter(), _read_clocks(set().union(*groups))
    time.sleep(WINDOW_SECONDS)
    seconds = time.perf_counter() - start
    return [
        sum(now - before[pid] for pid, now in _read_clocks(pids).items()) / seconds
        for pids in groups
    ]


def measure_cpu(rig: Rig) -> Iterator[Figure]:
    rig.restart(max_memory="1024G")
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        list(workers.map(lambda _: rig.create(), range(SANDBOXES)))
    rig.settle()
    time.sleep(REST_SECONDS)
    daemon, qemus = _daemon_pids(rig.daemon), rig.daemon.qemu_pids()
    windows = [_cores_used(daemon, qemus) for _ in range(rig.rounds)]
    yield Figure(
        Series(f"CPU of {SANDBOXES} idle sandboxes, in all", [sum(window) for window in windows]),
        Series("their QEMUs alone", [machines for _, machines in windows]),
        "cores",
        Target("under", 0.05),
    )
