"""Pause and resume with 16 MB written, beside libvirt's save and restore."""

from collections.abc import Iterator
from typing import NamedTuple

from ..baselines import Baseline
from ..baselines.libvirt import Domain
from ..figure import MB, Figure, Series, Target
from ..rig import Rig
from ..workload import FIRST_COMMAND, write_memory

WRITE = write_memory(16)


class Cycle(NamedTuple):
    save_seconds: float
    stored_bytes: int
    restore_seconds: float


def _hutch_cycle(rig: Rig) -> Cycle:
    sandbox = rig.create()
    sandbox.run(WRITE)
    save_seconds = rig.time(sandbox.pause)
    rig.settle()
    stored_bytes = sandbox.describe()["stored_bytes"]
    restore_seconds = rig.time(sandbox.resume, lambda: sandbox.run(FIRST_COMMAND))
    sandbox.remove()
    return Cycle(save_seconds, stored_bytes, restore_seconds)


def _libvirt_cycle(rig: Rig, baseline: Baseline) -> Cycle:
    def run(argv: list[str]) -> None:
        with baseline.link(place) as link:
            link.run(argv)

    with baseline.prepared(baseline.model.snapshot, baseline.boot) as (domain, place):
        assert isinstance(domain, Domain)
        saved = place.directory / "saved"
        domain.start()
        domain.execute("cont")
        run(WRITE)
        save_seconds = rig.time(lambda: domain.save(saved))
        stored_bytes = saved.stat().st_blocks * 512
        restore_seconds = rig.time(lambda: domain.restore(saved), lambda: run(FIRST_COMMAND))
    return Cycle(save_seconds, stored_bytes, restore_seconds)


def measure(rig: Rig) -> Iterator[Figure]:
    baseline = rig.baseline("libvirt")
    rounds = [(_hutch_cycle(rig), _libvirt_cycle(rig, baseline)) for _ in range(rig.rounds)]
    yield Figure(
        Series("pause, 16 MB written", [ours.save_seconds for ours, _ in rounds]),
        Series("libvirt's save", [theirs.save_seconds for _, theirs in rounds]),
        "seconds",
        Target("faster", 5),
    )
    yield Figure(
        Series("stored by that pause", [ours.stored_bytes for ours, _ in rounds]),
        Series("libvirt's save file", [theirs.stored_bytes for _, theirs in rounds]),
        "bytes",
        Target("under", 32 * MB),
    )
    yield Figure(
        Series("resume, 16 MB written", [ours.restore_seconds for ours, _ in rounds]),
        Series("libvirt's restore", [theirs.restore_seconds for _, theirs in rounds]),
        "seconds",
        Target("faster", 1),
    )
