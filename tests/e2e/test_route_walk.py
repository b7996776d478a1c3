"""Every route of the listener, tried against one tenant's sandbox by everyone but that tenant.

The routes are read from the daemon's own tables, so a new one is walked without being named here.
"""

import json
import re
from dataclasses import dataclass
from http.client import HTTPConnection

import pytest

from harness import Sandbox
from harness.routes import read_routes

PORTS = {"routes": None, "control_routes": None, "envd_routes": 49983, "interpreter_routes": 49999}
NOBODY = "f" * 32
SECRET = "the-victims-own-words"


@dataclass(frozen=True)
class Route:
    method: str
    pattern: str
    port: int | None

    @property
    def names_a_target(self):
        return bool(
            self.port or re.search(r"/(sandboxes|snapshots)/\*|^/templates/\*$", self.pattern)
        )


ROUTES = [
    Route(row.method, row.pattern, PORTS[row.table])
    for source in ("api/api.c", "e2b/e2b.c")
    for row in read_routes(source)
]


@dataclass(frozen=True)
class Party:
    key: str
    sandbox: Sandbox
    snapshot: str
    tokens: dict[str, str]


def send(address, method, target, headers, body=None):
    connection = HTTPConnection(address, timeout=120)
    try:
        connection.request(method, target, body, {"Content-Type": "application/json", **headers})
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    finally:
        connection.close()


def make_party(api, words):
    body = json.dumps({"templateID": "tiny", "timeout": 3600, "metadata": {"words": words}})
    made = json.loads(send(api.address, "POST", "/sandboxes", api.headers, body)[1])
    sandbox = Sandbox(api, made["sandboxID"])
    sandbox.write("file", words.encode())
    sandbox.start(["sleep", "3600"], tag=words)
    tokens = {
        "X-Access-Token": made["envdAccessToken"],
        "E2B-Traffic-Access-Token": made["trafficAccessToken"],
    }
    return Party(api.key, sandbox, sandbox.snapshot()["id"], tokens)


@pytest.fixture(scope="module")
def parties(shared_daemon):
    victim = make_party(shared_daemon.tenant("victim"), SECRET)
    neighbour = make_party(shared_daemon.tenant("neighbour"), "other words")
    yield victim, neighbour
    for party in (victim, neighbour):
        shared_daemon.sandbox(party.sandbox.id).remove()
        shared_daemon.api.delete(f"/snapshots/{party.snapshot}")


def attempt(address, route, headers, sandbox, snapshot, members=None):
    """The status and the body, less the ids that the request itself held."""
    target = re.sub(r"(?<=/sandboxes/)\*", sandbox, route.pattern)
    target = re.sub(r"(/v1/snapshots/|^/templates/)\*", rf"\g<1>{snapshot}", target)
    target = target.replace("/tenants/*", "/tenants/victim").replace("*", "1")
    if route.port:
        headers = {**headers, "E2b-Sandbox-Id": sandbox, "E2b-Sandbox-Port": str(route.port)}
    if re.search("/files?$", target):
        target += "?path=file"
    payload = None if route.method == "GET" else json.dumps(members or {})
    status, body = send(address, route.method, target, headers, payload)
    for given in (sandbox, snapshot):
        if given in target or route.port:
            body = body.replace(given, "ID")
    return status, body


def state_of(daemon, victim):
    described = {**victim.sandbox.describe(), "cpu_used_ms": 0}
    return (
        described,
        victim.sandbox.read("file"),
        victim.sandbox.processes(),
        [entry["id"] for entry in victim.sandbox.api.get("/sandboxes", all=True)],
        [entry["id"] for entry in victim.sandbox.api.get("/snapshots")],
        daemon.api.get("/keys"),
        daemon.api.get("/tenants/victim")["quotas"],
    )


INTRUDERS = {
    "no key": lambda victim, neighbour: {},
    "a wrong key": lambda victim, neighbour: {"X-API-Key": victim.key[:12] + "0" * 32},
    "another tenant's key": lambda victim, neighbour: {"X-API-Key": neighbour.key},
    "another sandbox's tokens": lambda victim, neighbour: neighbour.tokens,
    "both of those": lambda victim, neighbour: {"X-API-Key": neighbour.key, **neighbour.tokens},
    "a token as a key": lambda victim, neighbour: {"X-API-Key": victim.tokens["X-Access-Token"]},
}


@pytest.mark.parametrize("intruder", INTRUDERS)
def test_nothing_is_read_changed_or_shown_to_exist(daemon, parties, intruder):
    victim, neighbour = parties
    address = victim.sandbox.api.address
    headers = INTRUDERS[intruder](victim, neighbour)
    private = [
        SECRET,
        victim.sandbox.id,
        victim.snapshot,
        victim.key[4:12],
        *victim.tokens.values(),
    ]
    before = state_of(daemon, victim)

    for route in ROUTES:
        status, body = attempt(address, route, headers, victim.sandbox.id, victim.snapshot)
        assert not [text for text in private if text in body], route
        if route.names_a_target or headers.get("X-API-Key") != neighbour.key:
            assert status in (400, 401, 403, 404, 502), (route, status, body)
        if route.names_a_target:
            assert (status, body) == attempt(address, route, headers, NOBODY, NOBODY), route
    assert state_of(daemon, victim) == before


def test_the_walk_does_reach_the_sandbox_for_its_owner(parties):
    """Or the refusals above would prove nothing."""
    victim, _ = parties
    address = victim.sandbox.api.address
    headers = {"X-API-Key": victim.key, **victim.tokens}
    reading = [
        r for r in ROUTES if r.names_a_target and r.method == "GET" and "export" not in r.pattern
    ]

    assert {route.port for route in ROUTES} == set(PORTS.values())
    for route in reading:
        own = attempt(address, route, headers, victim.sandbox.id, victim.snapshot)
        assert own != attempt(address, route, headers, NOBODY, NOBODY), route


# Between them, these get past the parser of each route that needs a body.
BODIES = [
    {},
    {"path": "/a"},
    {"watcherId": "a"},
    {"process": {"pid": 1}},
    {"source": "/a", "destination": "/b"},
    {"argv": ["true"]},
    {"name": "a", "argv": ["true"]},
    {"signal": 9},
    {"rows": 1, "cols": 1},
    {"snapshot": "a"},
    {"code": "1"},
    {"allow": ["a.test"]},
    {"allowOut": ["a.test"]},
]


def test_every_route_serves_an_isolate_or_refuses_it(isolates):
    api = isolates.tenant("walker", isolates=1)
    body = json.dumps({"templateID": "isolate", "timeout": 3600})
    made = json.loads(send(api.address, "POST", "/sandboxes", api.headers, body)[1])
    headers = {
        **api.headers,
        "X-Access-Token": made["envdAccessToken"],
        "E2B-Traffic-Access-Token": made["trafficAccessToken"],
    }

    for route in ROUTES:
        removes = route.method == "DELETE" and route.pattern.endswith("/sandboxes/*")
        for body in BODIES if route.names_a_target and not removes else ():
            status, text = attempt(api.address, route, headers, made["sandboxID"], NOBODY, body)
            assert status < 500 or status == 501, (route, body, text)
    assert Sandbox(api, made["sandboxID"]).state == "running"


def test_a_tenant_cannot_start_from_or_roll_back_to_anothers_snapshot(parties):
    victim, neighbour = parties
    api = neighbour.sandbox.api

    def answers(snapshot):
        requests = [
            ("/v1/sandboxes", {"from": snapshot}),
            (f"/v1/sandboxes/{neighbour.sandbox.id}/rollback", {"snapshot": snapshot}),
            ("/sandboxes", {"templateID": snapshot}),
        ]
        for target, body in requests:
            status, text = send(api.address, "POST", target, api.headers, json.dumps(body))
            yield status, text.replace(snapshot, "ID")

    assert list(answers(victim.snapshot)) == list(answers(NOBODY))
    assert {status for status, _ in answers(victim.snapshot)} == {404}
