"""hutch-egress on connections that it only passes through. No guest is needed."""

import os
import random
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness import process, wait_until
from harness.egress_proxy import HOST, EgressProxy, read_rest, read_until
from harness.paths import SANITIZED

# A sanitizer has a file for its reports.
OWN_DESCRIPTORS = {0, 1, 2, 3} if SANITIZED else {0, 1, 2}
SSL2_HELLO = bytes.fromhex("801c 01 0303 0003 0000 0010 00002f") + bytes(16)
GET = b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n"
FRONTED = GET.replace(b"api", b"evil")
UPGRADE = GET[:-2] + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nhost:  API.test:80\r\n"
COUNTED = POST + b"Content-Length: %d\r\n\r\n%s" % (len(FRONTED) * 3000, FRONTED * 3000)
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nhi\r\n0\r\nX: y\r\n\r\n"


@pytest.fixture
def proxy(tmp_path, cleanup):
    return EgressProxy(tmp_path, cleanup)


def client_hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def in_records_of(size, hello):
    pieces = (hello[start : start + size] for start in range(5, len(hello), size))
    return b"".join(hello[:3] + len(piece).to_bytes(2) + piece for piece in pieces)


def status_of(proxy):
    lines = Path(f"/proc/{proxy.pid}/status").read_text().splitlines()
    return {key: value.split() for key, value in (line.split(":", 1) for line in lines)}


def test_it_has_no_privileges_no_network_and_no_files(proxy):
    status = status_of(proxy)

    assert set(status["Uid"] + status["Gid"]) == {"65534"}
    assert int(status["CapPrm"][0], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    assert os.readlink(f"/proc/{proxy.pid}/ns/net") != os.readlink("/proc/self/ns/net")
    assert set(process.descriptors(proxy.pid)) == OWN_DESCRIPTORS


def test_a_server_may_speak_first_and_each_side_may_finish_alone(proxy):
    for connection in (proxy.open(), proxy.open_with_identity()):
        connection.upstream.sendall(b"SSH-2.0-server\r\n")
        assert read_until(connection.guest, b"\n") == b"SSH-2.0-server\r\n"
        connection.guest.sendall(b"S")
        assert connection.upstream.recv(10) == b"S"

        connection.guest.shutdown(socket.SHUT_WR)
        assert read_rest(connection.upstream) == b""
        connection.upstream.sendall(b"still here")
        connection.upstream.close()
        assert read_rest(connection.guest) == b"still here"
        connection.await_report("finished")
        assert connection.await_end() == {"is": "closed"}


def test_bytes_flow_both_ways_at_once_and_unchanged(proxy):
    connection, data = proxy.open(), b"x" + random.Random(1).randbytes(4 << 20)

    def send(end):
        end.sendall(data)
        end.shutdown(socket.SHUT_WR)

    with ThreadPoolExecutor(4) as pool:
        ends = (connection.guest, connection.upstream)
        sending = pool.map(send, ends)
        assert list(pool.map(read_rest, ends)) == [data, data]
        list(sending)


def test_tls_for_the_allowed_name_passes_however_its_hello_is_split(proxy):
    hello = client_hello(HOST.upper())
    for sent in (hello, in_records_of(100, hello), in_records_of(7, hello)):
        connection = proxy.open()
        connection.guest.sendall(sent)
        connection.guest.shutdown(socket.SHUT_WR)
        assert read_rest(connection.upstream) == sent


def test_tls_for_another_name_never_reaches_the_upstream(proxy):
    hello = client_hello("evil.test")
    warning = bytes([21, 3, 1, 0, 2, 1, 90])
    for sent, why in (
        (hello, "the TLS server name is evil.test, not api.test"),
        (in_records_of(7, hello), "evil.test"),
        (hello[:1] + b"\1\0" + hello[3:], "TLS"),
        (warning + hello, "TLS"),
        (client_hello(f"{HOST}.evil.test"), "api.test.evil.test"),
        (client_hello(None), "no server name"),
        (SSL2_HELLO, "no server name"),
        (client_hello(HOST)[:-1], "cannot be read"),
    ):
        for connection in (proxy.open(), proxy.open_with_identity()):
            connection.guest.sendall(sent)
            connection.guest.shutdown(socket.SHUT_WR)

            end = connection.await_end()
            assert end["is"] == "refused"
            assert why in end["detail"]
            assert read_rest(connection.upstream) == b""


def send_in_clear(proxy, sent, sizes):
    """Returns what the upstream gets, and how the connection ends."""
    connection, at = proxy.open(port=80), 0
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(read_rest, connection.upstream)
        with suppress(ConnectionError):
            while at < len(sent):
                at += connection.guest.send(sent[at : at + sizes.choice((1, 7, 50, 9000))])
            connection.guest.shutdown(socket.SHUT_WR)
        connection.upstream.shutdown(socket.SHUT_WR)
        return received.result(), connection.await_end()["is"]


def test_clear_text_for_the_allowed_name_passes_unchanged(proxy):
    sizes = random.Random(1)
    for sent in (
        GET * 3 + COUNTED + b"\r\n" + CHUNKED + GET,
        b"GET / HTTP/1.0\n\n",
        UPGRADE + b"\x81\x23" + FRONTED,
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        b"SSH-2.0-client\r\n" + FRONTED,
        b"\x80\x01\x00\x01",
        b"x" * 200_000,
    ):
        assert send_in_clear(proxy, sent, sizes) == (sent, "closed")


def test_no_request_for_another_name_is_completed(proxy):
    sizes = random.Random(1)
    for before in (b"", b"\r\n", GET, COUNTED, CHUNKED, UPGRADE):
        for request in (
            FRONTED,
            GET[:-2] + b"Host: evil.test\r\n\r\n",
            GET.replace(b"/", b"http://evil.test/", 1),
            FRONTED.replace(b"GET", b"NOVEL"),
            FRONTED.replace(b" HTTP", b"\thttp"),
            FRONTED.replace(b"/", b"/" * 90_000, 1),
        ):
            received, end = send_in_clear(proxy, before + request, sizes)
            assert end == "refused"
            assert received.startswith(before)
            assert b"\n" not in received[len(before) :]


def test_a_checked_upload_is_not_held_back(proxy):
    connection = proxy.open(port=80)
    for piece in (POST + b"Expect: 100-continue\r\nContent-Length: 6\r\n\r\n", b"one", b"two"):
        connection.guest.sendall(piece)
        assert read_until(connection.upstream, piece) == piece


def test_any_name_passes_where_an_address_was_allowed(proxy):
    for sent in (client_hello("any.test"), FRONTED):
        connection = proxy.open(checks_name=False)
        connection.guest.sendall(sent)
        connection.guest.shutdown(socket.SHUT_WR)

        assert read_rest(connection.upstream) == sent


def test_two_hundred_connections_stay_small_and_leave_nothing_when_cut(proxy):
    with process.growing_less_than(200 * 200 * 1024, proxy.pid):
        connections, hello = [proxy.open() for _ in range(200)], client_hello(HOST)
        for connection in connections:
            connection.guest.sendall(hello + b"!end")
            read_until(connection.upstream, b"!end")
            connection.upstream.sendall(bytes(1 << 16))

    for connection in connections:
        connection.reports.close()
    wait_until(lambda: proxy.thread_count == 1, "the threads have ended")
    assert set(process.descriptors(proxy.pid)) == OWN_DESCRIPTORS
