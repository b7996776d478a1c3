"""What E2B's routes add to a command, and what the running interpreter saves a first cell."""

import json
import struct
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

from harness import Json, RemoteApi

from ..figure import Figure, Series, Target
from ..rig import Rig
from ..workload import FIRST_COMMAND

# One command is too brief to time.
COMMANDS_PER_SAMPLE = 20
PANDAS_CELL = "import pandas; pandas.DataFrame({'n': [1, 2, 3]})['n'].sum()"

# What precedes each message of a Connect stream: flags, and a length.
ENVELOPE = struct.Struct(">BI")


def _post(remote: RemoteApi, route: str, body: bytes, headers: dict[str, str]) -> bytes:
    with closing(HTTPConnection(remote.address)) as connection:
        connection.request("POST", route, body, headers)
        response = connection.getresponse()
        assert response.status < 300, response.read()
        return response.read()


def _messages(stream: bytes) -> Iterator[Json]:
    while stream:
        end = ENVELOPE.size + ENVELOPE.unpack_from(stream)[1]
        yield json.loads(stream[ENVELOPE.size : end])
        stream = stream[end:]


def _run_through_e2b(remote: RemoteApi, sandbox: Json) -> None:
    program, *arguments = FIRST_COMMAND
    start = json.dumps({"process": {"cmd": program, "args": arguments}, "stdin": False}).encode()
    headers = {
        "Content-Type": "application/connect+json",
        "E2b-Sandbox-Id": sandbox["sandboxID"],
        "E2b-Sandbox-Port": "49983",
        "X-Access-Token": sandbox["envdAccessToken"],
    }
    reply = _post(remote, "/process.Process/Start", ENVELOPE.pack(0, len(start)) + start, headers)
    *events, trailer = _messages(reply)
    assert not trailer and not events[-1]["event"]["end"].get("exitCode"), reply


def _time_each(rig: Rig, command: Callable[[], object]) -> float:
    return rig.time(*[command] * COMMANDS_PER_SAMPLE) / COMMANDS_PER_SAMPLE


def _commands(rig: Rig) -> Figure:
    remote = rig.daemon.tenant("bench")
    wanted = json.dumps({"templateID": rig.template, "timeout": 3600}).encode()
    created = json.loads(_post(remote, "/v2/sandboxes", wanted, remote.headers))
    ways: list[Callable[[], object]] = [
        partial(_run_through_e2b, remote, created),
        partial(rig.daemon.sandbox(created["sandboxID"]).run, FIRST_COMMAND),
    ]
    # A new guest is slow at first, which would count against whichever way went first.
    for way in ways:
        _time_each(rig, way)
    rounds = [[_time_each(rig, way) for way in ways] for _ in range(rig.rounds)]
    rig.clear()
    e2b, own = zip(*rounds, strict=True)
    return Figure(
        Series("a command through E2B's routes", e2b),
        Series("through the management socket", own),
        "seconds",
        Target("within", 1.2),
    )


def _first_cell(rig: Rig) -> float:
    sandbox = rig.daemon.create(template="code-interpreter")

    def run() -> None:
        with sandbox.api.open("POST", f"{sandbox.route}/code", {"code": PANDAS_CELL}) as response:
            events = [json.loads(line) for line in response]
        assert events[-1]["outcome"] == "ok", events

    seconds = rig.time(run)
    sandbox.remove()
    return seconds


def _import_pandas(rig: Rig) -> float:
    sandbox = rig.daemon.create(template="code-interpreter")
    seconds = rig.time(lambda: sandbox.run(["python3", "-c", "import pandas"]))
    sandbox.remove()
    return seconds


def measure(rig: Rig) -> Iterator[Figure]:
    yield _commands(rig)
    rounds = [(_first_cell(rig), _import_pandas(rig)) for _ in range(rig.rounds)]
    cells, imports = zip(*rounds, strict=True)
    yield Figure(
        Series("the first pandas cell", cells),
        Series("starting Python and importing pandas", imports),
        "seconds",
        Target("faster", 10),
    )
