"""hutch-egress on connections to the host of a secret. No guest is needed."""

import gzip
import json
import socket
import zlib
from contextlib import ExitStack
from http.client import HTTPResponse
from urllib.parse import quote

import pytest

from harness import wait_until
from harness.egress_proxy import HOST, PLACEHOLDER, VALUE, EgressProxy, read_rest, read_until

GET = b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n"
END = b"\r\n\r\n"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with ExitStack() as cleanup:
        yield EgressProxy(tmp_path_factory.mktemp("proxy"), cleanup)


@pytest.fixture
def connection(proxy):
    connection = proxy.open_secured()
    yield connection
    connection.close()
    wait_until(lambda: proxy.thread_count == 1, "the threads have ended")


def forward(connection, request=GET):
    """Returns the head that the upstream gets."""
    connection.guest.sendall(request)
    return read_until(connection.upstream, END).decode()


def counted(body, *headers):
    lines = ["HTTP/1.1 200 OK", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join(lines).encode() + END + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def receive(connection, method="GET"):
    with HTTPResponse(connection.guest, method=method) as response:
        response.begin()
        return response, response.read().decode()


def test_the_header_replaces_the_guests_own_and_nothing_else_gets_the_value(connection):
    head = forward(
        connection,
        b"POST /v1/x?q=1 HTTP/1.1\r\nhost: API.test:443\r\n"
        b"authorization: Bearer hutch-secret-api\r\n"
        b"X-Note: hutch-secret-api\r\nAccept-Encoding: br\r\nX-Forwarded-Host: evil.test\r\n"
        b"Content-Length: 2\r\n\r\nhi",
    )

    assert head.split("\r\n")[:-2] == [
        "POST /v1/x?q=1 HTTP/1.1",
        "Host: api.test",
        "X-Note: hutch-secret-api",
        f"Authorization: Bearer {VALUE}",
        "Accept-Encoding: identity",
        "Content-Length: 2",
    ]
    assert read_until(connection.upstream, b"i") == b"hi"
    plain = {"hides_path": False, "overrides_method": False, "ambiguous": False}
    assert connection.questions == [{"method": "POST", "path": "/v1/x", "tls": True, **plain}]
    assert connection.guest.selected_alpn_protocol() == "http/1.1"


@pytest.mark.parametrize(
    ("request_text", "status"),
    [
        ("GET / HTTP/1.1\r\nHost: evil.test", 421),
        ("GET / HTTP/1.1\r\nHost: api.test:8443", 421),
        ("GET / HTTP/1.1\r\nHost: api.test\r\nHost: evil.test", 421),
        ("GET / HTTP/1.1\r\nHost: api.test\r\n .evil.test", 421),
        ("GET https://evil.test/ HTTP/1.1\r\nHost: api.test", 421),
        ("CONNECT evil.test:443 HTTP/1.1\r\nHost: api.test", 421),
        ("GET / HTTP/1.1\r\nHost : evil.test", 400),
        ("POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked", 400),
        ("POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2", 400),
        ("POST / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked", 400),
        ("GET / HTTP/2.0", 400),
        ("GET /admin", 400),
        pytest.param("GET / HTTP/1.1\r\nX: " + "x" * 100_000, 400, id="a huge header"),
    ],
)
def test_a_request_that_could_be_for_another_host_is_refused(connection, request_text, status):
    connection.guest.sendall(request_text.encode() + END)

    assert receive(connection)[0].status == status
    assert connection.await_end()["is"] == "refused"
    assert read_rest(connection.upstream) == b""
    assert connection.questions == []


@pytest.mark.parametrize("upstream", ["stranger", "other"])
def test_a_server_that_cannot_prove_its_name_gets_no_request(proxy, upstream):
    connection = proxy.open_secured(upstream)
    connection.guest.sendall(GET)
    response, body = receive(connection)

    assert read_rest(connection.upstream) == b""
    assert ("'passthrough api.test'" in body) == (upstream == "stranger")
    assert response.status == 502
    assert f"cannot verify {HOST}" in response.headers["Hutch-Error"]
    assert connection.questions == []
    connection.close()


def test_the_port_of_a_secret_for_tls_takes_no_clear_text(proxy):
    connection = proxy.open_with_identity()
    connection.guest.sendall(GET)

    assert "only TLS" in connection.await_report("refused")["detail"]
    assert read_rest(connection.upstream) == b""
    connection.close()


def test_a_secret_for_clear_text_is_added_and_hidden_there(proxy):
    connection = proxy.open_in_clear()
    assert VALUE in forward(connection)
    connection.upstream.sendall(counted(VALUE.encode()))

    assert receive(connection)[1] == PLACEHOLDER
    assert connection.questions[0]["tls"] is False
    connection.close()


def test_an_echo_comes_back_as_the_placeholder(connection):
    forms = [VALUE, quote(VALUE, safe=""), json.dumps(VALUE)[1:-1].replace("/", "\\/")]
    body = " ".join(forms).encode()
    by_bytes = b"".join(chunk(bytes([byte])) for byte in body)
    for reply in (
        counted(body),
        CHUNKED + by_bytes + f"0\r\nX-Trailer: {VALUE}\r\n\r\n".encode(),
        counted(gzip.compress(body[:5]) + gzip.compress(body[5:]), "Content-Encoding: GZIP"),
        counted(zlib.compress(body), "Content-Encoding: deflate"),
        b"HTTP/1.0 200 OK" + END + body,
    ):
        forward(connection)
        connection.upstream.sendall(reply.replace(b"OK", f"{VALUE}\r\nX-Seen: {VALUE}".encode(), 1))
        if reply.startswith(b"HTTP/1.0"):
            connection.upstream.close()

        response, text = receive(connection)
        assert text.split() == [PLACEHOLDER] * 3
        assert response.reason == response.headers["X-Seen"] == PLACEHOLDER
        assert "Content-Encoding" not in response.headers


def test_a_reply_that_cannot_be_searched_is_withheld(connection):
    forward(connection)
    connection.upstream.sendall(counted(VALUE.encode(), "Content-Encoding: br"))

    response, body = receive(connection)
    assert response.status == 502
    assert VALUE not in body


def test_a_streamed_reply_arrives_piece_by_piece_and_a_cut_one_never_ends(connection):
    forward(connection)
    connection.upstream.sendall(CHUNKED)
    read_until(connection.guest, END)
    for event in (b"data: 1\n\n", b"data: 2\n\n", b"no line end"):
        connection.upstream.sendall(chunk(event))
        read_until(connection.guest, event + b"\r\n")

    connection.upstream.sendall(chunk(VALUE[:-1].encode()))
    connection.upstream.close()
    assert read_rest(connection.guest) == b""
    assert connection.await_report("finished", "broken")["is"] == "broken"


def test_each_request_of_a_connection_gets_the_value_of_its_moment(connection):
    assert VALUE in forward(connection, GET * 3)
    connection.answer = {"headers": {"Authorization": "rotated"}, "hidden": {"rotated": "new"}}
    connection.upstream.sendall(counted(b"1"))
    assert "Authorization: rotated" in read_until(connection.upstream, END).decode()

    connection.answer = {"headers": {}, "hidden": {}}
    connection.upstream.sendall(counted(b"2"))
    assert b"Authorization" not in read_until(connection.upstream, END)
    connection.upstream.sendall(counted(f"{VALUE} rotated".encode(), "Connection: close"))
    assert read_rest(connection.guest).endswith(chunk(b"hutch-secret-api new") + chunk(b""))


def test_a_connection_ends_once_it_has_known_too_many_values(connection):
    for last in (False, True):
        values = (f"{last}{number}".ljust(8000, "x") for number in range(20))
        connection.answer = {"headers": {}, "hidden": dict.fromkeys(values, PLACEHOLDER)}
        forward(connection)
        connection.upstream.sendall(counted(b"False0".ljust(8000, b"x")))

        response, body = receive(connection)
        assert (response.will_close, body) == (last, PLACEHOLDER)


def test_replies_without_a_body_keep_their_length_and_the_connection(connection):
    for method, status in (("HEAD", 200), ("GET", 304), ("GET", 204)):
        forward(connection, GET.replace(b"GET", method.encode()))
        connection.upstream.sendall(b"HTTP/1.1 %d Fine\r\nContent-Length: 9" % status + END)

        response, body = receive(connection, method)
        assert (response.status, response.headers["Content-Length"], body) == (status, "9", "")


def test_an_upload_may_wait_for_leave_and_stream_while_the_reply_does(connection):
    forward(
        connection, b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked" + END
    )
    connection.upstream.sendall(b"HTTP/1.1 100 Continue" + END + CHUNKED)
    assert read_until(connection.guest, END) == b"HTTP/1.1 100 Continue" + END
    for word in (b"one", b"two"):
        connection.guest.sendall(chunk(word))
        connection.upstream.sendall(read_until(connection.upstream, word + b"\r\n"))
        read_until(connection.guest, word + b"\r\n")

    connection.guest.sendall(b"0\r\nHost: evil.test" + END)
    assert read_until(connection.upstream, END) == chunk(b"")


def test_no_secret_follows_a_body_that_a_server_might_take_for_a_request(connection):
    head = forward(connection, b"GET / HTTP/1.1\r\nContent-Length: 4" + END + b"POST" + GET)
    connection.upstream.sendall(counted(b""))

    assert "Connection: close" in head
    assert receive(connection)[0].will_close
    connection.guest.close()
    assert read_rest(connection.upstream) == b"POST"


def test_an_http_1_0_client_gets_no_chunks(connection):
    forward(connection, b"GET / HTTP/1.0" + END)
    connection.upstream.sendall(CHUNKED + chunk(b"plain") + chunk(b""))

    assert read_rest(connection.guest) == b"HTTP/1.1 200 OK\r\nConnection: close" + END + b"plain"


def test_a_websocket_gets_the_header_and_its_frames_keep_their_length(connection):
    upgrade = b"Upgrade: websocket\r\nConnection: Upgrade"
    head = forward(connection, GET[:-2] + b"Sec-WebSocket-Extensions: deflate\r\n" + upgrade + END)
    assert VALUE in head
    assert upgrade.decode() in head
    assert "Extensions" not in head

    connection.upstream.sendall(b"HTTP/1.1 101 Go\r\n" + upgrade + END + f"<{VALUE}>".encode())
    read_until(connection.guest, END)
    assert read_until(connection.guest, b">").decode() == f"<{PLACEHOLDER:*<{len(VALUE)}}>"
    assert forward(connection) == GET.decode()


def test_a_guest_that_has_finished_sending_still_gets_its_reply(proxy):
    connection = proxy.open_in_clear()
    forward(connection)
    connection.guest.shutdown(socket.SHUT_WR)
    assert read_rest(connection.upstream) == b""
    connection.upstream.sendall(counted(b"late"))
    connection.upstream.close()

    assert receive(connection)[1] == "late"
    assert connection.await_end() == {"is": "closed"}


def test_a_value_that_hutchd_cannot_get_fails_the_request_with_the_reason(connection):
    connection.answer = {"error": "its command failed"}
    connection.guest.sendall(GET)

    response, body = receive(connection)
    assert (response.status, body) == (502, "hutch: its command failed\n")
    assert read_rest(connection.upstream) == b""
