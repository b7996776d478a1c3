"""Getting a sandbox from the warm pool, beside a cold boot."""

import time
from collections.abc import Iterator

from ..baselines.link import Link
from ..baselines.qemu import bare_qemu
from ..figure import Figure, Series, Target
from ..rig import Rig
from ..workload import FIRST_COMMAND


def _cold_boot(rig: Rig) -> float:
    disk = rig.guest.new_disk()
    rig.settle()
    start = time.perf_counter()
    with bare_qemu(rig.guest, disk), Link(rig.guest.link_socket) as link:
        link.run(FIRST_COMMAND)
        return time.perf_counter() - start


def _create(rig: Rig) -> float:
    seconds = rig.time(rig.create)
    rig.clear()
    return seconds


def _run(rig: Rig) -> float:
    arguments = ["run", "-t", rig.guest.template, "--", *FIRST_COMMAND]
    return rig.time(lambda: rig.daemon.cli.ok(*arguments))


def measure(rig: Rig) -> Iterator[Figure]:
    rounds = [(_cold_boot(rig), _create(rig), _run(rig)) for _ in range(rig.rounds)]
    boots, creates, runs = zip(*rounds, strict=True)
    baseline = Series("cold boot on bare QEMU", boots)
    yield Figure(
        Series("create from the pool", creates), baseline, "seconds", Target("faster", 100)
    )
    yield Figure(Series("`hutch run -- true`", runs), baseline, "seconds", Target("faster", 10))
