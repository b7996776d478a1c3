"""Isolates and workers, beside a bare workerd."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack

from harness import Sandbox, isolate, process
from harness.worker import Worker

from ..baselines.workerd import VISIT, handler, started_workerd
from ..client import Client, request
from ..figure import Figure, Series, Target
from ..host import proportional_memory
from ..rig import LIFETIME_MS, SHORT_LOOK, Rig

WARM_REQUESTS_PER_TURN = 100
PAIRS_PER_ROUND = 10
LIVE = 1000


def _first_reply(rig: Rig) -> Iterator[Figure]:
    numbers = itertools.count()

    def new_program(accept: str) -> tuple[bytes, str]:
        number = next(numbers)
        code = f"console.log('sum ' + ({number} + 1))"
        return request("POST", "/run", {"code": code}, accept), f"sum {number + 1}\n"

    def to_output() -> float:
        run, output = new_program("application/vnd.hutch.stream")
        return client.time_until(run, output.encode())

    def to_exit() -> float:
        run, output = new_program("*/*")
        reply = client.time(run)
        assert reply.json["stdout"] == output
        return reply.seconds

    def bare() -> float:
        with started_workerd() as workerd:
            rig.settle(SHORT_LOOK)
            return workerd.time_import(handler(f"{next(numbers)} + 1"))

    with Client(rig.daemon) as client:
        first, whole, theirs = rig.interleave(to_output, to_exit, bare, seconds=15)
    baseline = Series("the first reply of a bare, pre-started workerd", theirs)
    for measured in (Series("new code to its first output", first), Series("to its exit", whole)):
        for target in (Target("within", 2), Target("under", 0.005), Target("under", 0.010, 99)):
            yield Figure(measured, baseline, "seconds", target)


def _warm_request(rig: Rig) -> Figure:
    code = handler("1 + 1")
    site = Worker(rig.daemon.api, "warm").deploy(code)
    head = f"GET / HTTP/1.1\r\nHost: {site.host}\r\nHutch-Preview-Token: {site.token}\r\n\r\n"

    def repeat(client: Client, visit: bytes) -> list[float]:
        return [client.time(visit).seconds for _ in range(WARM_REQUESTS_PER_TURN)]

    with Client(site.connect()) as visitor, started_workerd() as workerd:
        workerd.time_import(code)
        ours, theirs = rig.interleave(
            lambda: repeat(visitor, head.encode()), lambda: repeat(workerd.client, VISIT), seconds=1
        )
    return Figure(
        Series("a worker's warm request", list(itertools.chain(*ours))),
        Series("to a bare workerd", list(itertools.chain(*theirs))),
        "seconds",
        Target("within", 2),
    )


def _start_idle(rig: Rig) -> Sandbox:
    sandbox = isolate.create(rig.daemon.api, timeout_ms=LIFETIME_MS)
    assert isolate.run_in(sandbox, "console.log(1 + 1)").text == "2"
    return sandbox


def _sizes(rig: Rig, count: int, before: int) -> list[float]:
    """Of each live isolate, with its share of what hutchd has grown by."""
    pids = [each["machine"]["pid"] for each in rig.daemon.api.get("/sandboxes")]
    assert len(pids) == count
    share = max(0, process.private_memory(rig.daemon.pid) - before) / count
    return [proportional_memory(pid) + share for pid in pids]


def _density(rig: Rig, count: int, name: str) -> Figure:
    """Both kinds run at once, so they have equal shares of workerd's program."""
    rig.restart(pool_templates="")
    before = process.private_memory(rig.daemon.pid)
    sandboxes = [_start_idle(rig) for _ in range(count)]
    with ExitStack() as running:
        bare = [running.enter_context(started_workerd()) for _ in range(PAIRS_PER_ROUND)]
        for workerd in bare:
            workerd.time_import(handler("1 + 1"))
        rig.settle()
        ours = _sizes(rig, count, before)
        theirs = [proportional_memory(workerd.pid) for workerd in bare]
    for sandbox in sandboxes:
        assert isolate.run_in(sandbox, "console.log('alive')").text == "alive"
    return Figure(
        Series(name, ours), Series("a bare workerd's", theirs), "bytes", Target("within", 1.15)
    )


def measure(rig: Rig) -> Iterator[Figure]:
    rig.restart(pool_templates="")
    yield from _first_reply(rig)
    yield _warm_request(rig)
    yield _density(rig, rig.rounds * PAIRS_PER_ROUND, "an idle isolate's PSS")


def measure_scale(rig: Rig) -> Iterator[Figure]:
    yield _density(rig, LIVE, f"the PSS of each of {LIVE:,} live isolates")
