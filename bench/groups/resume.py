"""How a resume grows with the guest's size, and with what the guest has written."""

from collections.abc import Iterator

from ..figure import Figure, Series, Target
from ..rig import Rig
from ..workload import FIRST_COMMAND, write_memory


def _resume(rig: Rig, memory_mb: int, written_mb: int) -> float:
    sandbox = rig.create(memory_mb=memory_mb)
    sandbox.run(write_memory(written_mb))
    sandbox.pause()
    seconds = rig.time(sandbox.resume, lambda: sandbox.run(FIRST_COMMAND))
    sandbox.remove()
    return seconds


def measure(rig: Rig) -> Iterator[Figure]:
    cases = [(512, 16), (4096, 16), (4096, 1024)]
    rounds = [[_resume(rig, *case) for case in cases] for _ in range(rig.rounds)]
    small, large, full = zip(*rounds, strict=True)
    target = Target("within", 1.3)
    yield Figure(
        Series("resume, 4 GB guest", large), Series("512 MB guest", small), "seconds", target
    )
    yield Figure(
        Series("resume, 1 GB written", full), Series("16 MB written", large), "seconds", target
    )
