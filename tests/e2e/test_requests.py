"""Requests that are malformed, oversized or misdirected."""

import json
import random
from http.client import HTTPResponse

import pytest
from guest import MB

from harness import ApiError, refused


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "JSON"),
        (b'{"name": "a"} trailing', "JSON"),
        (b"[]", "object"),
        (b'{"name": "\xff"}', "name"),
        (b'{"env": ' + b"[" * 100 + b"]" * 100 + b"}", "nest|deep"),
        ({"tempalte": "tiny"}, "tempalte"),
        ({"template": 7}, "template"),
        ({"cpus": "two"}, "cpus"),
        ({"cpus": 1.5}, "cpus"),
        ({"cpus": 2**64 + 1}, "cpus"),
        ({"wake": "yes"}, "wake"),
        ({"on_timeout": "explode"}, "on_timeout"),
        ({"env": {"A": 1}}, "env"),
        ({"env": {"A=B": "c"}}, "A=B"),
        ({"metadata": ["a"]}, "metadata"),
        ({"name": "../etc"}, "name"),
        ({"name": "a" * 64}, "name"),
        ({"name": "a\0b"}, "name"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_create_is_refused_with_the_cause(api, body, cause):
    before = api.get("/sandboxes", all=True)
    with refused(400, "invalid", cause):
        api.post("/sandboxes", body)
    assert len(api.get("/sandboxes", all=True)) == len(before)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("exec", {}, "argv"),
        ("exec", {"argv": []}, "argv"),
        ("exec", {"argv": "true"}, "argv"),
        ("exec", {"argv": ["echo", 1]}, "argv"),
        ("exec", {"argv": ["echo", "a\0b"]}, "argv"),
        ("exec", {"argv": ["true"], "timeout_ms": -1}, "timeout_ms"),
        ("exec", {"argv": ["true"], "pty": {"rows": -1, "cols": 80}}, "rows"),
        ("exec", {"argv": ["true"], "on_disconnect": "panic"}, "on_disconnect"),
        ("processes/2/signal", {"signal": 999}, "signal"),
        ("timeout", {}, "timeout_ms"),
        ("fork", {"count": 0}, "count"),
        ("fork", {"count": 65}, "count"),
        ("rollback", {}, "snapshot"),
        ("snapshots", {"name": "a/b"}, "name"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_request_to_a_sandbox_is_refused_with_the_cause(box, route, body, cause):
    with refused(400, "invalid", cause):
        box.api.post(f"{box.route}/{route}", body)


def test_a_malformed_query_is_refused_with_the_cause(api, box):
    with refused(400, "invalid", "colour"):
        api.get("/sandboxes", colour="red")
    with refused(400, "invalid", "all"):
        api.get("/sandboxes", all="perhaps")
    with refused(400, "invalid", "path"):
        api.get(f"{box.route}/stat")
    with refused(400, "invalid", "path"):
        box.stat("/etc\0/ignored")
    with refused(400, "invalid", "mode"):
        box.write("file", b"", mode="rwx")
    with refused(400, "invalid", "offset"):
        box.output(2, offset="1x")


def test_an_oversized_request_is_refused(api, box):
    with refused(413, "too_large"):
        api.post("/sandboxes", {"metadata": {"a": "x" * MB}})
    with refused(413, "too_large"):
        api.post("/sandboxes", iter([b" " * MB] * 2))
    with refused(413, "too_large"):
        box.exec(["echo", "x" * 100_000, "x" * 100_000, "x" * 100_000])


def test_what_does_not_exist_is_named(daemon, api):
    with refused(404, "no_route", "nonsense"):
        api.get("/nonsense")
    with refused(405, "method_not_allowed"):
        api.delete("/status")
    with refused(404, "sandbox_not_found", "stranger"):
        api.get("/sandboxes/stranger")
    with refused(404, "not_found", "gentoo"):
        daemon.create(template="gentoo")
    with refused(404, "not_found", "yesterday"):
        daemon.create_from("yesterday")


def test_a_template_name_cannot_be_a_path(daemon):
    with pytest.raises(ApiError) as error:
        daemon.create(template="../templates/tiny")
    assert error.value.status in (400, 404)


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"GET /v1/ping HTTP/1.1\r\nHost: hutch\r\nX-Long: " + b"a" * 70_000 + b"\r\n\r\n",
        b"GET /v1/" + b"a" * 70_000 + b" HTTP/1.1\r\nHost: hutch\r\n\r\n",
        b"POST /v1/sandboxes HTTP/1.1\r\nHost: hutch\r\nContent-Length: many\r\n\r\n",
        b"POST /v1/sandboxes HTTP/1.1\r\nHost: hutch\r\nContent-Length: 99999999999\r\n\r\n",
    ],
    ids=["long header", "long path", "bad length", "huge length"],
)
def test_broken_http_gets_a_client_error(api, request_bytes):
    with api.connect() as connection:
        connection.settimeout(20)
        connection.sendall(request_bytes)
        response = HTTPResponse(connection)
        response.begin()
        assert 400 <= response.status < 500


def test_garbage_and_idle_connections_leave_the_daemon_serving(api, cleanup):
    generator = random.Random(7)
    for n in range(100):
        connection = cleanup.enter_context(api.connect())
        connection.sendall(generator.randbytes(n * 10))
    assert api.get("/ping")["version"]


def test_a_callers_text_stays_text(daemon):
    metadata = {"'; DROP TABLE sandboxes; --": "</name><x a='\"&amp;\x1b[2J%s%n", "ü": "\n"}
    sandbox = daemon.create(metadata=metadata)
    assert sandbox.describe()["metadata"] == metadata
    assert json.loads(daemon.cli.ok("inspect", sandbox.id))["metadata"] == metadata
    with refused(404, "sandbox_not_found"):
        daemon.api.get("/sandboxes/%25")
