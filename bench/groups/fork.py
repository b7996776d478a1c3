"""A fork into ten, beside one snapshot and ten bare restores of it."""

from collections.abc import Iterator
from contextlib import ExitStack

from harness import Sandbox

from ..baselines import Baseline
from ..client import Client, request
from ..figure import Figure, Series, Target
from ..rig import SHORT_LOOK, Rig, remove
from ..workload import FIRST_COMMAND

FORKS = 10


def _fork(client: Client, parent: Sandbox) -> float:
    reply = client.time(request("POST", f"{parent.route}/fork", {"count": FORKS}))
    for fork in reply.json:
        remove(Sandbox(parent.api, fork["id"]))
    return reply.seconds


def _snapshot_and_restore(rig: Rig, baseline: Baseline, client: Client, parent: Sandbox) -> float:
    """The restores are one after another. Merging the snapshot's memory is not counted."""
    taken = client.time(request("POST", f"{parent.route}/snapshots", {}))
    with rig.merged(taken.json) as snapshot, ExitStack() as running:
        rig.settle(SHORT_LOOK)
        guests = [running.enter_context(baseline.restored(snapshot)) for _ in range(FORKS)]
    return taken.seconds + sum(guest.seconds for guest in guests)


def measure(rig: Rig) -> Iterator[Figure]:
    baseline = rig.baseline()
    parent = rig.create()
    parent.run(FIRST_COMMAND)
    with Client(rig.daemon) as client:
        forks, restores = rig.interleave(
            lambda: _fork(client, parent),
            lambda: _snapshot_and_restore(rig, baseline, client, parent),
            seconds=4,
        )
    yield Figure(
        Series(f"fork into {FORKS}", forks),
        Series(f"a snapshot, and {FORKS} restores by {baseline.launcher.name}", restores),
        "seconds",
        Target("within", 1),
    )
