"""A request for which there is no room is told when to come back."""

import json
import struct
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from harness import ApiError, Sandbox, wait_until
from harness.preview import expose


def retry_after(request):
    with pytest.raises(ApiError) as caught:
        request()
    return caught.value.code, caught.value.headers["Retry-After"]


def e2b_post(tenant, path, body, headers=None):
    with closing(HTTPConnection(tenant.address, timeout=120)) as connection:
        connection.request("POST", path, body, {**tenant.headers, **(headers or {})})
        response = connection.getresponse()
        return response.status, response.headers["Retry-After"], response.read()


def test_every_way_to_start_a_sandbox_is_told_to_retry_while_the_quota_is_in_use(daemon):
    tenant = daemon.tenant("overloaded", sandboxes=1, cpus=4)
    order = {"templateID": "tiny", "autoPause": True, "autoResume": {"enabled": True}}
    made = json.loads(e2b_post(tenant, "/sandboxes", json.dumps(order))[2])
    sleeper = Sandbox(tenant, made["sandboxID"])
    preview = expose(sleeper, 8000)
    sleeper.pause()

    def create(**options):
        return tenant.post("/sandboxes", {"template": "tiny", **options})

    create()
    assert retry_after(lambda: create(cpus=8)) == ("quota_exceeded", None)
    for request in (create, sleeper.resume, sleeper.fork, lambda: sleeper.exec(["true"])):
        assert retry_after(request) == ("quota_exceeded", "1")
    assert e2b_post(tenant, "/sandboxes", json.dumps(order))[:2] == (429, "1")
    assert e2b_post(tenant, f"{sleeper.route}/connect", '{"timeout": 60}')[:2] == (429, "1")
    with preview.open() as response:
        assert (response.status, response.headers["Retry-After"]) == (503, "1")

    start = b'{"process": {"cmd": "true"}}'
    _, wait, stream = e2b_post(
        tenant,
        "/process.Process/Start",
        struct.pack(">BI", 0, len(start)) + start,
        {
            "Content-Type": "application/connect+json",
            "E2b-Sandbox-Id": sleeper.id,
            "X-Access-Token": made["envdAccessToken"],
        },
    )
    assert (wait, json.loads(stream[5:])["error"]["code"]) == ("1", "resource_exhausted")


def test_what_would_not_fit_an_empty_host_is_not_told_to_retry(sole_daemon):
    sole_daemon.restart(max_sandboxes=2, max_memory="768M")
    sandbox = sole_daemon.create()
    assert retry_after(sole_daemon.create) == ("host_full", "1")
    assert retry_after(lambda: sole_daemon.create(memory_mb=1024)) == ("host_full", None)
    assert retry_after(lambda: sandbox.fork(3)) == ("host_full", None)


def test_a_seventeenth_build_is_told_to_retry(daemon, cleanup):
    tenant = daemon.tenant("builds-a-lot")
    # Each waits for an image that the client never sends.
    order = {"template": "app", "image": "registry.test/app", "client_pulls": True, "detach": True}

    def begin():
        route = "/builds/" + tenant.post("/builds", order)["id"]
        cleanup.callback(lambda: tenant.get(route)["state"] != "running" or tenant.delete(route))
        return route

    routes = [begin() for _ in range(16)]
    assert retry_after(begin) == ("quota_exceeded", "1")
    tenant.delete(routes[0])
    assert tenant.get(begin())["state"] == "running"


def test_a_sandboxs_257th_request_is_told_to_retry(fresh, cleanup):
    pid = fresh.start(["sleep", "9999"])

    def follow():
        return cleanup.enter_context(fresh.output(pid, follow=True))

    for _ in range(256):
        follow()
    assert retry_after(follow) == ("guest_full", "1")
    cleanup.close()

    def answers():
        with suppress(ApiError):
            return fresh.succeeds(["true"])

    wait_until(answers, "the sandbox takes requests again")
