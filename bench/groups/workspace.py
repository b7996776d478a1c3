"""What a workspace costs: to attach, to save one change, and to a command that changes nothing."""

import statistics
import time
from collections.abc import Iterator

from harness import Sandbox
from harness.workspace import Tree, Workspace, pack

from ..figure import Figure, Series, Target
from ..rig import Rig
from ..workload import FIRST_COMMAND

SMALL, LARGE = 1_000, 10_000
REPEATS = 40


def _tree(count: int) -> Tree:
    """One flat folder, the shape in which git rewrites the most."""
    return {f"file-{n}.txt": b"line %d\n" % n * 100 for n in range(count)}


def _in_turns(rig: Rig, boxes: list[Sandbox], command: str | list[str]) -> list[float]:
    """Each sandbox's median. Taking turns gives all the same share of the host's noise."""
    samples: list[list[float]] = [[] for _ in boxes]
    rig.settle()
    for _ in range(REPEATS):
        for box, own in zip(boxes, samples, strict=True):
            start = time.perf_counter()
            box.run(command)
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in samples]


def _round(rig: Rig, small: Workspace, large: Workspace, archive: bytes) -> tuple[float, ...]:
    """Both ways to get the files include the sandbox's creation, from the pool."""
    boxes: list[Sandbox] = []

    def untar() -> None:
        boxes.append(rig.create())
        rig.daemon.cli.ok("exec", boxes[0].id, "--", "tar", "-x", stdin=archive)

    tar = rig.time(untar)
    attach = rig.time(lambda: boxes.append(rig.create(workspaces=large.mounts)))
    boxes.append(rig.create(workspaces=small.mounts))
    plain, idle = _in_turns(rig, boxes[:2], list(FIRST_COMMAND))
    in_large, in_small = _in_turns(rig, boxes[1:], "echo $$ >> /workspace/file-1.txt")
    rig.clear()
    return tar, attach, plain, idle, in_small, in_large


def measure(rig: Rig) -> Iterator[Figure]:
    small, large = (Workspace.create(rig.daemon.api, _tree(count)) for count in (SMALL, LARGE))
    archive = pack(_tree(LARGE))
    rounds = [_round(rig, small, large, archive) for _ in range(rig.rounds)]
    tar, attach, plain, idle, in_small, in_large = zip(*rounds, strict=True)
    for measured, baseline, bound in (
        (Series("attach 10,000 files", attach), Series("`tar -x` of them", tar), 2),
        (Series("save one of 10,000 files", in_large), Series("one of 1,000", in_small), 2),
        (Series("command that changes nothing", idle), Series("with no workspace", plain), 1.1),
    ):
        yield Figure(measured, baseline, "seconds", Target("within", bound))
