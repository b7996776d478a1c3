"""A create with no pool, and a resume, each beside a bare restore of the same snapshot."""

from collections.abc import Iterator
from pathlib import Path

from ..baselines import Baseline
from ..client import Client, request
from ..figure import Figure, Series, Target
from ..rig import SHORT_LOOK, Rig, time_create
from ..workload import FIRST_COMMAND

TARGET = Target("within", 1.3)


def _restore(baseline: Baseline, snapshot: Path | None = None) -> float:
    with baseline.restored(snapshot) as guest:
        return guest.seconds


def _creates(rig: Rig, baseline: Baseline, client: Client) -> Figure:
    creates, restores = rig.interleave(
        lambda: time_create(rig.daemon, client, rig.create_body),
        lambda: _restore(baseline),
        seconds=4,
    )
    return Figure(
        Series("create, empty pool", creates),
        Series(f"a restore by {baseline.launcher.name}", restores),
        "seconds",
        TARGET,
    )


def _resumes(rig: Rig, baseline: Baseline, client: Client) -> Figure:
    sandbox = rig.create()
    resume = request("POST", f"{sandbox.route}/resume", {})

    def pause_and_restore() -> float:
        """QEMU reads a snapshot's memory only as one file, so it gets a merged copy."""
        sandbox.run(FIRST_COMMAND)
        sandbox.pause()
        with rig.merged(sandbox.snapshot()) as snapshot:
            rig.settle(SHORT_LOOK)
            return _restore(baseline, snapshot)

    restores, resumes = rig.interleave(
        pause_and_restore, lambda: client.time(resume).seconds, seconds=4
    )
    return Figure(
        Series("resume", resumes),
        Series(f"a restore by {baseline.launcher.name}", restores),
        "seconds",
        TARGET,
    )


def measure(rig: Rig) -> Iterator[Figure]:
    baseline = rig.baseline()
    rig.restart(pool_size=0)
    with Client(rig.daemon) as client:
        yield _creates(rig, baseline, client)
        yield _resumes(rig, baseline, client)
