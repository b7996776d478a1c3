"""hutch-egress on what it passes through, and how it tells that from HTTP. No guest is needed."""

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


def test_tls_to_an_address_needs_no_name_but_may_give_no_other(proxy):
    connection, hello = proxy.open(host="203.0.113.7"), client_hello(None)
    connection.guest.sendall(hello)
    assert read_until(connection.upstream, hello) == hello

    connection = proxy.open(host="203.0.113.7")
    connection.guest.sendall(client_hello(HOST))
    assert connection.await_end()["is"] == "refused"


def test_a_hello_that_hides_another_never_passes_unread(proxy):
    session_ticket, encrypted_hello = bytes.fromhex("0023 0000"), bytes.fromhex("fe0d 0000")
    hello = client_hello(HOST).replace(session_ticket, encrypted_hello)
    connection = proxy.open(port=8883, **proxy.identity)
    connection.guest.sendall(hello)

    with proxy.server().wrap_socket(connection.upstream, server_side=True):
        assert connection.guest.recv(1) == b"\x16"


def test_other_protocols_pass_unchanged_however_they_are_split(proxy):
    sizes = random.Random(1)
    for sent in (
        b"SSH-2.0-client\r\n" + FRONTED,
        b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$36\r\n" + FRONTED,
        b'{"log": "GET / HTTP/1.1 200"}\n',
        b"OPTIONS rtsp://api.test/ RTSP/1.0\r\n\r\n",
        b"CWD /pub\r\n",
        b"\r\n\r\nhello",
        b"\x80\x01\x00\x01",
        b"x" * 200_000,
        b"AMQP\0\0\t\1" + bytes(9000),
        b"U\0\0\1" + bytes(9000),
        b":\1\0\0 a log of GET / HTTP/1.1\n",
    ):
        connection, at = proxy.open(port=80), 0
        with ThreadPoolExecutor(1) as pool:
            received = pool.submit(read_rest, connection.upstream)
            while at < len(sent):
                at += connection.guest.send(sent[at : at + sizes.choice((1, 7, 50, 9000))])
            connection.guest.shutdown(socket.SHUT_WR)
            assert received.result() == sent
        connection.upstream.close()
        assert connection.await_end() == {"is": "closed"}


def test_a_request_that_trickles_in_is_checked_all_the_same(proxy):
    for request, is_passed in ((GET, True), (FRONTED, False)):
        connection = proxy.open(port=80)
        connection.guest.sendall(request[:2])
        assert read_until(connection.upstream, b"GE") == b"GE"
        connection.guest.sendall(request[2:])

        assert read_rest(connection.upstream) == b""
        upstream = connection.next_upstream()
        if is_passed:
            assert read_until(upstream, b"\r\n\r\n") == request
        else:
            assert read_rest(connection.guest).startswith(b"HTTP/1.1 421 ")
            assert read_rest(upstream) == b""


def test_no_request_for_another_name_reaches_the_server(proxy):
    for before in (b"", b"\r\n", GET, CHUNKED, UPGRADE):
        for request in (
            FRONTED,
            GET[:-2] + b"Host: evil.test\r\n\r\n",
            GET.replace(b"/", b"http://evil.test/", 1),
            GET.replace(b"/", b"http://api.test@evil.test/", 1),
            b"GET http://evil.test/\r\n\r\n",
            FRONTED.replace(b"GET", b"NOVEL"),
            FRONTED.replace(b" HTTP", b"\thttp"),
            FRONTED.replace(b" ", b"\x1c", 2),
            FRONTED.replace(b" ", b"\0", 2),
            FRONTED.replace(b"GET /", b"PUT /\0"),
            b"GET http://evil.test/\0\r\n\r\n",
            FRONTED.replace(b"/", b"/" * 90_000, 1),
            FRONTED.replace(b"GET", b"PUT" + b" " * 9000),
            FRONTED.replace(b"GET /", b"put /" + b"x" * 9000),
        ):
            connection = proxy.open(port=80)
            connection.guest.sendall(before + request)
            if before.strip():
                read_until(connection.upstream, b"\r\n\r\n")
                connection.upstream.sendall(b"HTTP/1.1 204 Fine\r\n\r\n")

            assert connection.await_end()["is"] == "refused"
            assert b"evil" not in read_rest(connection.upstream)
            connection.close()


@pytest.mark.parametrize(
    "answer", [b"HTTP/1.1 200 OK\r\n\r\n", b"\x16\3\3\0\x7a\2", b"\0\0\0\4\0\0\0\0\0"]
)
def test_a_web_server_that_overlooks_other_first_bytes_is_not_heard(proxy, answer):
    connection = proxy.open()
    connection.guest.sendall(b"PROXY UNKNOWN\r\n")
    read_until(connection.upstream, b"\n")
    connection.upstream.sendall(answer)

    assert "is a web server" in connection.await_report("refused")["detail"]
    assert read_rest(connection.guest) == b""


def test_a_request_that_looks_binary_gets_no_reply_from_a_web_server(proxy):
    connection = proxy.open(port=80)
    connection.guest.sendall(FRONTED.replace(b"GET ", b"PUT\0"))
    read_until(connection.upstream, b"\r\n\r\n")
    connection.upstream.sendall(b"HTTP/1.1 200 OK\r\n\r\n")

    assert "is a web server" in connection.await_report("refused")["detail"]
    assert read_rest(connection.guest) == b""


def test_nothing_but_http_passes_where_only_that_is_allowed(proxy):
    for sent in (b"SSH-2.0-client\r\n", b"\0\0\0\x08", client_hello(HOST)):
        connection = proxy.open(http_only=True)
        connection.upstream.sendall(b"SSH-2.0-server\r\n")
        connection.guest.sendall(sent)

        assert "only HTTP may go to port 443" in connection.await_report("refused")["detail"]
        assert read_rest(connection.upstream) == read_rest(connection.guest) == b""


def test_a_checked_upload_is_not_held_back(proxy):
    connection = proxy.open(port=80)
    connection.guest.sendall(POST + b"Expect: 100-continue\r\nContent-Length: 6\r\n\r\n")
    read_until(connection.upstream, b"\r\n\r\n")
    for piece in (b"one", b"two"):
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
