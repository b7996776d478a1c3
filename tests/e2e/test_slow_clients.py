"""Clients that trickle, and so are never idle."""

import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from harness.preview import expose

PAUSE = 0.2
BYTES = 100  # which take many times the idle time-out

HALF_A_HEADER = b"GET /v1/ping HTTP/1.1\r\nX-Padding: "
UPLOAD = "POST {} HTTP/1.1\r\nHost: {}\r\nContent-Length: 100000\r\n\r\n"
COUNT_BODY = rb"""#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\n%s' "$(wc -c)"
"""


def is_cut_off(connection, start):
    with connection, suppress(ConnectionError, ssl.SSLEOFError):
        connection.settimeout(PAUSE)
        connection.sendall(start)
        for _ in range(BYTES):
            with suppress(TimeoutError):
                if not connection.recv(65536):
                    return True
            connection.sendall(b"x")
        return False
    return True


def dial(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)))


def slowly(data):
    for byte in data:
        time.sleep(PAUSE)
        yield bytes([byte])


@pytest.fixture
def short_deadlines(sole_daemon):
    sole_daemon.restart(listen="127.0.0.1:0", monitor_listen="127.0.0.1:0", idle_timeout="2s")
    return sole_daemon


def test_headers_and_bodies_without_a_key_have_a_deadline_at_every_listener(short_deadlines):
    status = short_deadlines.api.get("/status")
    dashboard = urlsplit(short_deadlines.cli.ok("dashboard").split()[0]).netloc
    starts = {
        "request line": b"GET /",
        "header": HALF_A_HEADER,
        "second request": b"GET /healthz HTTP/1.1\r\nHost: hutch\r\n\r\nGET /",
        "body": UPLOAD.format("/v1/sandboxes", "localhost").encode(),
        "body for a sandbox": UPLOAD.format("/files", "localhost").encode(),
    }
    cases = {
        (address, name): (dial(address), start)
        for address in (status["listen"], status["monitor_listen"], dashboard)
        for name, start in starts.items()
    }
    cases["socket", "header"] = short_deadlines.api.connect(), HALF_A_HEADER

    with ThreadPoolExecutor(len(cases)) as threads:
        results = {name: threads.submit(is_cut_off, *case) for name, case in cases.items()}
    assert [name for name, result in results.items() if not result.result()] == []


def test_a_tls_handshake_and_the_headers_after_it_have_deadlines(short_deadlines, tmp_path):
    pem = tmp_path / "both.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=hutch"
    subprocess.run(["openssl", *request.split(), "-keyout", pem, "-out", pem], check=True)
    short_deadlines.restart(tls_certificate=pem, tls_key=pem)
    handshake_of_4096_bytes = b"\x16\x03\x01\x10\x00"
    address, tls = (
        short_deadlines.api.get("/status")["listen"],
        ssl.create_default_context(cafile=pem),
    )

    assert is_cut_off(dial(address), handshake_of_4096_bytes)
    assert is_cut_off(tls.wrap_socket(dial(address), server_hostname="hutch"), HALF_A_HEADER)


def test_a_public_previews_visitor_may_not_trickle_but_a_token_or_a_key_may(short_deadlines):
    remote = short_deadlines.tenant("slow")
    sandbox = short_deadlines.sandbox(remote.post("/sandboxes", {"template": "tiny"})["id"])
    remote.put(f"{sandbox.route}/file", COUNT_BODY, path="cgi-bin/count", mode="755")
    sandbox.run("httpd -p 8080; httpd -p 8081")
    public, private = expose(sandbox, 8080, public=True), expose(sandbox, 8081)
    text = b"twenty bytes of text"

    def steadily():
        for _ in range(20):
            time.sleep(PAUSE)
            yield bytes(2000)

    def count(preview, body, length):
        return preview.fetch("/cgi-bin/count", {"Content-Length": str(length)}, body)

    with ThreadPoolExecutor(4) as threads:
        start = UPLOAD.format("/cgi-bin/count", public.host).encode()
        trickle = threads.submit(is_cut_off, public.connect(), start)
        steady = threads.submit(count, public, steadily(), 40_000)
        with_token = threads.submit(count, private, slowly(text), len(text))
        remote.put(f"{sandbox.route}/file", slowly(text), path="slow")

    assert trickle.result()
    assert steady.result() == (200, b"40000")
    assert with_token.result() == (200, b"20")
    assert sandbox.run("cat slow") == text.decode()
