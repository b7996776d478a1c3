"""What idle sandboxes cost the daemon, and what forks cost the host."""

from collections.abc import Iterator

from harness import process

from ..figure import KB, MB, Figure, Series, Target
from ..host import proportional_memory
from ..rig import Rig
from ..workload import FIRST_COMMAND, READ_MEMORY, write_memory

IDLE_SANDBOXES = 30
FORKS = 10


def _daemon_memory(rig: Rig) -> int:
    rig.settle()
    return process.private_memory(rig.daemon.pid)


def _total_memory(rig: Rig) -> int:
    rig.settle()
    return sum(map(proportional_memory, [rig.daemon.pid, *rig.daemon.qemu_pids()]))


def _idle(rig: Rig) -> Figure:
    rig.create().run(FIRST_COMMAND)
    before = _daemon_memory(rig)
    for _ in range(IDLE_SANDBOXES):
        rig.create().run(FIRST_COMMAND)
    each = (_daemon_memory(rig) - before) / IDLE_SANDBOXES
    rig.clear()
    return Figure(
        Series("an idle sandbox, in the daemon", [each]),
        Series("the daemon itself", [before]),
        "bytes",
        Target("under", 256 * KB),
    )


def _forks(rig: Rig) -> Figure:
    empty = _total_memory(rig)
    parent = rig.create(memory_mb=1024)
    parent.run(write_memory(256))
    alone = _total_memory(rig)
    for fork in parent.fork(FORKS):
        fork.run(READ_MEMORY)
    each = (_total_memory(rig) - alone) / FORKS
    rig.clear()
    return Figure(
        Series("each of ten forks, 256 MB held", [each]),
        Series("their parent", [alone - empty]),
        "bytes",
        Target("under", 64 * MB),
    )


def measure(rig: Rig) -> Iterator[Figure]:
    yield _idle(rig)
    yield _forks(rig)
