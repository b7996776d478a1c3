"""hutch-egress on connections to the host of a secret. No guest is needed."""

import gzip
import json
import socket
import ssl
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from urllib.parse import quote

import pytest

from harness import wait_until
from harness.gateway import HOST, PLACEHOLDER, VALUE, Gateway, read_rest, read_until

GET = b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n"
END = b"\r\n\r\n"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with ExitStack() as cleanup:
        yield Gateway(tmp_path_factory.mktemp("gateway"), cleanup)


@pytest.fixture
def passage(gateway):
    passage = gateway.open_secured()
    yield passage
    passage.close()
    wait_until(lambda: gateway.thread_count == 1, "the threads have ended")


def forward(passage, request=GET):
    """Returns the head that the upstream gets."""
    passage.guest.sendall(request)
    return read_until(passage.upstream, END).decode()


def counted(body, *headers):
    lines = ["HTTP/1.1 200 OK", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join(lines).encode() + END + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def receive(passage, method="GET"):
    with HTTPResponse(passage.guest, method=method) as response:
        response.begin()
        return response, response.read().decode()


def test_the_header_replaces_the_guests_own_and_nothing_else_gets_the_value(passage):
    head = forward(
        passage,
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
        "Content-Length: 2",
        "Accept-Encoding: identity",
    ]
    assert read_until(passage.upstream, b"i") == b"hi"
    assert passage.questions == [
        {"method": "POST", "path": "/v1/x", "tls": True, "ambiguous": False}
    ]
    assert passage.guest.selected_alpn_protocol() == "http/1.1"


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
        ("PRI * HTTP/2.0", 400),
        pytest.param("GET / HTTP/1.1\r\nX: " + "x" * 100_000, 400, id="a huge header"),
    ],
)
def test_a_request_that_could_be_for_another_host_is_refused(passage, request_text, status):
    passage.guest.sendall(request_text.encode() + END)

    assert receive(passage)[0].status == status
    assert passage.await_end()["is"] == "refused"
    assert read_rest(passage.upstream) == b""
    assert passage.questions == []


@pytest.mark.parametrize("upstream", ["stranger", "other"])
def test_a_server_that_cannot_prove_its_name_gets_no_request(gateway, upstream):
    passage = gateway.open_secured(upstream)
    with ThreadPoolExecutor() as pool:
        handshake = pool.submit(passage.upstream.do_handshake)
        passage.guest.sendall(GET)
        response, body = receive(passage)
        passage.guest.close()
        with suppress(ssl.SSLError, ConnectionError):
            handshake.result()
            assert passage.upstream.recv(1) == b""

    assert response.status == 502
    assert f"cannot verify {HOST}" in body
    assert passage.questions == []


def test_the_port_of_a_secret_for_tls_takes_no_clear_text(gateway):
    passage = gateway.open_with_identity()
    passage.guest.sendall(GET)

    assert "only TLS" in passage.await_report("refused")["detail"]
    assert read_rest(passage.upstream) == b""
    passage.close()


def test_a_secret_for_clear_text_is_added_and_hidden_there(gateway):
    passage = gateway.open_in_clear()
    assert VALUE in forward(passage)
    passage.upstream.sendall(counted(VALUE.encode()))

    assert receive(passage)[1] == PLACEHOLDER
    assert passage.questions[0]["tls"] is False
    passage.close()


def test_an_echo_comes_back_as_the_placeholder(passage):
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
        forward(passage)
        passage.upstream.sendall(reply.replace(b"OK", f"{VALUE}\r\nX-Seen: {VALUE}".encode(), 1))
        if reply.startswith(b"HTTP/1.0"):
            passage.upstream.close()

        response, text = receive(passage)
        assert text.split() == [PLACEHOLDER] * 3
        assert response.reason == response.headers["X-Seen"] == PLACEHOLDER
        assert "Content-Encoding" not in response.headers


def test_a_reply_that_cannot_be_searched_is_withheld(passage):
    forward(passage)
    passage.upstream.sendall(counted(VALUE.encode(), "Content-Encoding: br"))

    response, body = receive(passage)
    assert response.status == 502
    assert VALUE not in body


def test_a_streamed_reply_arrives_piece_by_piece_and_a_cut_one_never_ends(passage):
    forward(passage)
    passage.upstream.sendall(CHUNKED)
    read_until(passage.guest, END)
    for event in (b"data: 1\n\n", b"data: 2\n\n", b"no line end"):
        passage.upstream.sendall(chunk(event))
        read_until(passage.guest, event + b"\r\n")

    passage.upstream.sendall(chunk(VALUE[:-1].encode()))
    passage.upstream.close()
    assert read_rest(passage.guest) == b""
    assert passage.await_report("finished", "broken")["is"] == "broken"


def test_each_request_of_a_connection_gets_the_value_of_its_moment(passage):
    assert VALUE in forward(passage, GET * 3)
    passage.answer = {"headers": {"Authorization": "rotated"}, "hidden": {"rotated": "new"}}
    passage.upstream.sendall(counted(b"1"))
    assert "Authorization: rotated" in read_until(passage.upstream, END).decode()

    passage.answer = {"headers": {}, "hidden": {}}
    passage.upstream.sendall(counted(b"2"))
    assert b"Authorization" not in read_until(passage.upstream, END)
    passage.upstream.sendall(counted(f"{VALUE} rotated".encode(), "Connection: close"))
    assert read_rest(passage.guest).endswith(chunk(b"hutch-secret-api new") + chunk(b""))


def test_a_connection_ends_once_it_has_known_too_many_values(passage):
    for last in (False, True):
        values = (f"{last}{number}".ljust(8000, "x") for number in range(20))
        passage.answer = {"headers": {}, "hidden": dict.fromkeys(values, PLACEHOLDER)}
        assert ("Connection: close" in forward(passage)) == last
        passage.upstream.sendall(counted(b"False0".ljust(8000, b"x")))

        response, body = receive(passage)
        assert (response.will_close, body) == (last, PLACEHOLDER)


def test_replies_without_a_body_keep_their_length_and_the_connection(passage):
    for method, status in (("HEAD", 200), ("GET", 304), ("GET", 204)):
        forward(passage, GET.replace(b"GET", method.encode()))
        passage.upstream.sendall(b"HTTP/1.1 %d Fine\r\nContent-Length: 9" % status + END)

        response, body = receive(passage, method)
        assert (response.status, response.headers["Content-Length"], body) == (status, "9", "")


def test_an_upload_may_wait_for_leave_and_stream_while_the_reply_does(passage):
    forward(passage, b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked" + END)
    passage.upstream.sendall(b"HTTP/1.1 100 Continue" + END + CHUNKED)
    assert read_until(passage.guest, END) == b"HTTP/1.1 100 Continue" + END
    for word in (b"one", b"two"):
        passage.guest.sendall(chunk(word))
        passage.upstream.sendall(read_until(passage.upstream, word + b"\r\n"))
        read_until(passage.guest, word + b"\r\n")

    passage.guest.sendall(b"0\r\nHost: evil.test" + END)
    assert read_until(passage.upstream, END) == chunk(b"")


def test_no_secret_follows_a_body_that_a_server_might_take_for_a_request(passage):
    head = forward(passage, b"GET / HTTP/1.1\r\nContent-Length: 4" + END + b"POST" + GET)
    passage.upstream.sendall(counted(b""))

    assert "Connection: close" in head
    assert receive(passage)[0].will_close
    passage.guest.close()
    assert read_rest(passage.upstream) == b"POST"


def test_an_http_1_0_client_gets_no_chunks(passage):
    forward(passage, b"GET / HTTP/1.0" + END)
    passage.upstream.sendall(CHUNKED + chunk(b"plain") + chunk(b""))

    assert read_rest(passage.guest) == b"HTTP/1.1 200 OK\r\nConnection: close" + END + b"plain"


def test_a_websocket_gets_the_header_and_its_frames_keep_their_length(passage):
    upgrade = b"Connection: Upgrade\r\nUpgrade: websocket"
    head = forward(passage, GET[:-2] + b"Sec-WebSocket-Extensions: deflate\r\n" + upgrade + END)
    assert VALUE in head
    assert upgrade.decode() in head
    assert "Extensions" not in head

    passage.upstream.sendall(b"HTTP/1.1 101 Go\r\n" + upgrade + END + f"<{VALUE}>".encode())
    read_until(passage.guest, END)
    assert read_until(passage.guest, b">").decode() == f"<{PLACEHOLDER:*<{len(VALUE)}}>"
    assert forward(passage) == GET.decode()


def test_a_guest_that_has_finished_sending_still_gets_its_reply(gateway):
    passage = gateway.open_in_clear()
    forward(passage)
    passage.guest.shutdown(socket.SHUT_WR)
    assert read_rest(passage.upstream) == b""
    passage.upstream.sendall(counted(b"late"))
    passage.upstream.close()

    assert receive(passage)[1] == "late"
    assert passage.await_end() == {"is": "closed"}


def test_a_value_that_hutchd_cannot_get_fails_the_request_with_the_reason(passage):
    passage.answer = {"error": "its command failed"}
    passage.guest.sendall(GET)

    response, body = receive(passage)
    assert (response.status, body) == (502, "hutch: its command failed\n")
    assert read_rest(passage.upstream) == b""
