"""A command and a cell, each beside the same work inside the guest plus one round trip."""

import json
from collections.abc import Callable, Iterator
from itertools import chain

from harness import Sandbox
from harness.paths import BUILD

from ..baselines.wire import Wire, open_wire
from ..client import Client, request
from ..figure import Figure, Series, Target
from ..rig import Rig
from ..workload import FIRST_COMMAND, exec_request, time_exec

STOPWATCH = "/tmp/stopwatch"
INTERPRETER = "/run/hutch/interpreter"
CELL = "1+1"

# Both sides run this many in a row, so that the stopwatch's own start counts for little.
SAMPLES_PER_TURN = 20


def _compare(
    rig: Rig, name: str, through_api: Callable[[], float], inside: Callable[[], list[float]]
) -> Figure:
    ours, theirs = rig.interleave(
        lambda: [through_api() for _ in range(SAMPLES_PER_TURN)], inside, seconds=3
    )
    return Figure(
        Series(name, list(chain(*ours))),
        Series("the same in the guest, and a round trip", list(chain(*theirs))),
        "seconds",
        Target("within", 1.5),
    )


def _time_inside(sandbox: Sandbox, wire: Wire, *work: str) -> list[float]:
    lines = sandbox.run([STOPWATCH, str(SAMPLES_PER_TURN), *work]).split()
    return [float(line) + wire.round_trip() for line in lines]


def _create_with_stopwatch(rig: Rig) -> Sandbox:
    sandbox = rig.create()
    sandbox.write(STOPWATCH, (BUILD / "bench/stopwatch").read_bytes(), mode="755")
    return sandbox


def measure_exec(rig: Rig) -> Iterator[Figure]:
    with open_wire(rig.baseline()) as wire, Client(rig.daemon) as client:
        sandbox = _create_with_stopwatch(rig)
        prepared = exec_request(sandbox.id)
        yield _compare(
            rig,
            "exec of `true`",
            lambda: time_exec(client, prepared),
            lambda: _time_inside(sandbox, wire, "run", *FIRST_COMMAND),
        )


def _time_cell(client: Client, prepared: bytes) -> float:
    reply = client.time(prepared)
    result, done = map(json.loads, reply.body.splitlines())
    assert result["text"] == "2" and done["outcome"] == "ok", reply
    return reply.seconds


def measure_cell(rig: Rig) -> Iterator[Figure]:
    with open_wire(rig.baseline()) as wire, Client(rig.daemon) as client:
        sandbox = _create_with_stopwatch(rig)
        prepared = request("POST", f"{sandbox.route}/code", {"code": CELL})
        env = rig.daemon.api.get(f"/templates/{rig.template}")["env"]
        line = json.dumps({"op": "run", "code": CELL, "env": env}) + "\n"
        yield _compare(
            rig,
            f"a Python cell `{CELL}`",
            lambda: _time_cell(client, prepared),
            lambda: _time_inside(sandbox, wire, "ask", INTERPRETER, line, '"ok"'),
        )
