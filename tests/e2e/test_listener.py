"""The network listener: where it will listen, TLS, and its limits."""

import json
import ssl
import subprocess
from contextlib import ExitStack, suppress
from http.client import HTTPException, HTTPSConnection

import pytest

from harness import ApiError, refused, wait_until


def start_failure(daemon, *wrapper, **settings):
    result = subprocess.run(
        [*wrapper, *daemon.command(**settings)],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert result.returncode == 1
    return result.stderr


def test_emulated_guests_are_not_served_beyond_loopback_unless_the_operator_insists(new_daemon):
    daemon = new_daemon(start=False, accelerator="tcg", listen="0.0.0.0:0")
    isolated = ["unshare", "--net"]

    assert "no security boundary" in start_failure(daemon, *isolated)
    daemon.settings["expose_emulation"] = "yes"
    daemon.start(isolated)
    assert daemon.api.get("/status")["listen"].startswith("0.0.0.0:")
    assert "in the clear" in daemon.log


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"listen": "7070"}, "write ADDRESS:PORT"),
        ({"listen": "127.0.0.1:99999"}, "write ADDRESS:PORT"),
        ({"tls_key": "/etc/passwd"}, "go together"),
        ({"tls_key": "/etc/passwd", "tls_certificate": "/missing.pem"}, "/missing.pem"),
        ({"tls_key": "/etc/passwd", "tls_certificate": "/etc/passwd"}, "PEM"),
    ],
)
def test_a_listener_that_cannot_be_made_is_named(new_daemon, settings, cause):
    assert cause in start_failure(new_daemon(start=False, listen="127.0.0.1:0"), **settings)


def test_the_listener_speaks_tls_by_a_setting(new_daemon, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=hutch -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    daemon = new_daemon(listen="127.0.0.1:0", tls_certificate=certificate, tls_key=key)
    remote = daemon.tenant("private")

    connection = HTTPSConnection(
        remote.address, context=ssl.create_default_context(cafile=certificate)
    )
    connection.request("GET", "/v1/status", headers={"Authorization": f"Bearer {remote.key}"})
    assert json.load(connection.getresponse())["tenant"] == "private"
    connection.close()
    with pytest.raises((OSError, HTTPException)):
        remote.get("/status")


def test_oversized_headers_bodies_and_nesting_are_refused(daemon):
    remote = daemon.tenant("oversized")

    with refused(413, "too_large", "32 KiB"):
        remote.open("GET", "/ping", None, {"X-Padding": "x" * 40_000})
    with refused(413, "too_large", "1 MiB"):
        remote.open("POST", "/sandboxes", b"", {"Content-Length": str(2**40)})
    with refused(400, "invalid", "nesting"):
        remote.post("/sandboxes", b'{"env":' + b"[" * 100_000)


def is_closed(connection):
    with suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def test_connections_past_the_limit_are_refused_and_the_operator_is_still_served(new_daemon):
    daemon = new_daemon(listen="127.0.0.1:0", max_connections=8)
    remote = daemon.tenant("crowd")

    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(remote.connect())
        with pytest.raises(ApiError, match=r"503 host_full.*max-connections") as caught:
            remote.post("/sandboxes", {"template": "tiny"})
        assert caught.value.headers["Retry-After"] == "1"
        assert caught.value.headers["Connection"] == "close"
        assert is_closed(stack.enter_context(remote.connect()))
        assert daemon.api.get("/ping")

    def served():
        with suppress(ApiError):
            return bool(remote.get("/ping"))
        return False

    wait_until(served, "the listener serves again")


def test_an_idle_client_is_dropped_but_a_quiet_command_is_not(sole_daemon):
    sole_daemon.restart(listen="127.0.0.1:0", idle_timeout="1s")
    remote = sole_daemon.tenant("idle")
    unfinished = (
        f"POST /v1/sandboxes HTTP/1.1\r\nX-API-Key: {remote.key}\r\nContent-Length: 9\r\n\r\n{{"
    )

    for sent in ("", "GET /v1/pi", unfinished):
        with remote.connect() as connection:
            connection.sendall(sent.encode())
            assert is_closed(connection)

    sandbox = sole_daemon.create()
    assert sandbox.run("sleep 3; echo collected") == "collected"
    assert (
        sole_daemon.cli.ok("exec", sandbox.id, "--", "sh", "-c", "sleep 3; echo streamed")
        == "streamed"
    )
