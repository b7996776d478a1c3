"""Forwarded ports and previews through a sandbox's life, and the listeners that carry them."""

import os
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from harness import wait_until
from harness.api import TIMEOUT
from harness.preview import Preview, expose, receive_all

WEB, ECHO, WEBSOCKET = 8080, 7000, 7001
UPGRADE_THEN_ECHO = r"""
while read -r line && [ ${#line} -gt 1 ]; do :; done
printf 'HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n'
exec cat
"""


def serve(sandbox):
    sandbox.write("index.html", b"hello")
    sandbox.start(["httpd", "-f", "-p", f"127.0.0.1:{WEB}"])
    sandbox.start(["nc", "-ll", "-p", str(ECHO), "-e", "sh", "-c", "echo ready; cat; echo bye"])
    sandbox.start(["nc", "-ll", "-p", str(WEBSOCKET), "-e", "sh", "-c", UPGRADE_THEN_ECHO])
    count = f"netstat -ltn | grep -cE ':({WEB}|{ECHO}|{WEBSOCKET}) '"
    wait_until(lambda: sandbox.exec(count)["stdout"] == "3\n", "the servers listen")
    return sandbox


@contextmanager
def forwarding(hutch, sandbox, port, **options):
    """Yields the client, and a function that connects through it."""
    with hutch.spawn("forward", sandbox.id, f"0:{port}", **options) as client:
        host, local = client.stdout.readline().decode().split(":")
        assert host == "127.0.0.1"
        client.stderr.readline()
        yield client, lambda: socket.create_connection((host, int(local)), TIMEOUT)


def assert_echoes_past_a_half_close(connection, size):
    data = os.urandom(size)

    assert connection.recv(6) == b"ready\n"
    with ThreadPoolExecutor() as threads:
        echo = threads.submit(receive_all, connection)
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        assert echo.result() == data + b"bye\n"


def assert_echoes(websocket):
    websocket.sendall(b"ping")
    assert websocket.recv(4) == b"ping"


def wait_for_no_connections(sandbox):
    wait_until(lambda: "ESTABLISHED" not in sandbox.run("netstat -tn"), "the guest sees the end")


@pytest.fixture(scope="module")
def servers(box):
    return serve(box)


def test_a_forwarded_port_carries_both_directions_at_once(hutch, servers):
    with forwarding(hutch, servers, ECHO) as (_, connect), connect() as one, connect() as other:
        assert_echoes_past_a_half_close(other, 4 << 20)
        assert_echoes_past_a_half_close(one, 0)


def test_forwarding_says_what_is_wrong(hutch, servers):
    assert "LOCAL:PORT" in hutch("forward", servers.id, "80:http").stderr
    with forwarding(hutch, servers, 9) as (client, connect):
        with pytest.raises(ConnectionResetError), connect() as connection:
            connection.recv(1)
        assert b"nothing listens on port 9" in client.stderr.readline()


def test_connections_end_at_a_pause_or_removal_and_a_welcome_visitor_wakes(daemon, hutch):
    sandbox = serve(daemon.create(wake=True))
    web, websocket = expose(sandbox, WEB), expose(sandbox, WEBSOCKET)

    with forwarding(hutch, sandbox, ECHO) as (client, connect):

        def assert_connections_end_at(change):
            with connect() as forwarded, websocket.websocket() as upgraded:
                assert forwarded.recv(6) == b"ready\n"
                assert_echoes(upgraded)
                change()
                assert receive_all(upgraded) == b""
                with pytest.raises(ConnectionResetError):
                    forwarded.recv(1)

        assert_connections_end_at(sandbox.pause)
        assert web.bare.fetch()[0] == 403
        assert sandbox.state == "paused"
        assert web.fetch() == (200, b"hello")
        wait_for_no_connections(sandbox)

        assert_connections_end_at(sandbox.remove)
        status, body = web.fetch()
        assert (status, b"The sandbox was not found" in body) == (502, True)
        with pytest.raises(ConnectionResetError), connect() as connection:
            connection.recv(1)
        assert client.wait(TIMEOUT) == 125


def test_urls_work_without_a_listener_after_a_restart_and_over_tls(sole_daemon, tmp_path):
    daemon, pem = sole_daemon, tmp_path / "hutch.pem"
    request = """req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hutch
        -addext subjectAltName=IP:127.0.0.1,DNS:*.preview.test"""
    subprocess.run(["openssl", *request.split(), "-keyout", pem, "-out", pem], check=True)
    sandbox = serve(daemon.create())

    web = Preview(daemon.cli.ok("expose", sandbox.id, WEB))
    assert web.fetch() == (200, b"hello")
    assert web.fetch("/v1/status", {"Host": "localhost"})[0] == 404
    daemon.restart()
    assert web.fetch() == (200, b"hello")
    sandbox.pause()
    assert b"The sandbox is paused" in web.fetch("/", {"Accept": "text/html"})[1]
    sandbox.remove()

    daemon.restart(listen="127.0.0.1:0", domain="preview.test", tls_certificate=pem, tls_key=pem)
    api = daemon.tenant("remote")
    env = {
        "HUTCH_URL": f"https://{api.address}",
        "HUTCH_API_KEY": api.key,
        "SSL_CERT_FILE": str(pem),
    }
    sandbox = serve(daemon.sandbox(daemon.cli.ok("create", "-t", "tiny", env=env)))
    url = daemon.cli.ok("expose", sandbox.id, WEBSOCKET, env=env)
    assert url.startswith(f"https://{WEBSOCKET}-{sandbox.id}.preview.test:")
    with Preview(url, ssl.create_default_context(cafile=pem)).websocket() as upgraded:
        assert_echoes(upgraded)
    wait_for_no_connections(sandbox)
    with forwarding(daemon.cli, sandbox, ECHO, env=env) as (_, connect), connect() as connection:
        assert_echoes_past_a_half_close(connection, 1 << 20)
    sandbox.remove()
    daemon.api.delete("/tenants/remote")


@pytest.mark.slow
def test_visitors_cannot_use_up_a_sandboxs_link(servers):
    preview = expose(servers, WEBSOCKET, public=True)

    with ExitStack() as stack:
        for _ in range(128):
            stack.enter_context(preview.websocket())
        assert preview.fetch()[0] == 429
        assert servers.run("echo alive") == "alive"
    wait_for_no_connections(servers)
    preview.websocket().close()
