"""hutch-egress under a name's rule: which TLS it reads, and what it leaves as it is in HTTP/1. Also
its modes for isolates and workers. No guest is needed."""

import gzip
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from h2.events import ResponseReceived

from harness.egress_http2 import Http2End, request_fields
from harness.egress_proxy import HOST, HTTP, EgressProxy, read_rest, read_until, shake_hands
from harness.wait import WAIT_TIMEOUT

END = b"\r\n\r\n"
GET = b"GET / HTTP/1.1\r\nHost: api.test" + END
FRONTED = GET.replace(b"api", b"evil")
EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0" + END


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with ExitStack() as cleanup:
        yield EgressProxy(tmp_path_factory.mktemp("proxy"), cleanup)


@pytest.fixture
def secured(proxy):
    connection = proxy.open(**proxy.identity)
    shake_hands(connection, proxy.client(), proxy.server())
    return connection


def accept(context, channel):
    return context.wrap_socket(channel, server_side=True)


# Which TLS is read


@pytest.mark.parametrize("offers", [[], ["mqtt"]])
@pytest.mark.parametrize(("port", "speaks"), [(443, []), (8443, []), (2053, ["http/1.1"])])
def test_a_guest_that_offers_no_http_cannot_front_at_a_web_server(proxy, offers, port, speaks):
    connection = proxy.open(port=port, **proxy.identity)
    shake_hands(connection, proxy.client(offers=offers), proxy.server(speaks=speaks))
    connection.guest.sendall(FRONTED)

    assert read_rest(connection.guest).startswith(b"HTTP/1.1 421 ")
    assert read_rest(connection.upstream) == b""


def test_a_guest_without_alpn_gets_http_1_from_a_server_that_prefers_http_2(proxy):
    connection, server = proxy.open(port=2053, **proxy.identity), proxy.server(speaks=HTTP)
    with ThreadPoolExecutor(1) as pool:
        guest = pool.submit(
            proxy.client(offers=[]).wrap_socket, connection.guest, server_hostname=HOST
        )
        assert read_rest(accept(server, connection.upstream)) == b""
        upstream = accept(server, connection.next_upstream())

    guest.result().sendall(GET)
    assert read_until(upstream, END) == GET


def test_other_bytes_within_tls_do_not_reach_a_web_server(proxy):
    connection = proxy.open(port=2053, **proxy.identity)
    shake_hands(connection, proxy.client(offers=[]), proxy.server(speaks=["http/1.1"]))
    connection.guest.sendall(b"hello\r\n" + FRONTED)

    assert "only HTTP" in connection.await_report("refused")["detail"]
    assert read_rest(connection.upstream) == b""


@pytest.mark.parametrize("offers", [[], ["mqtt"]])
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_to_another_kind_of_server_passes_unread_with_private_certificates(
    proxy, offers, version
):
    connection = proxy.open(port=8883, **proxy.identity)
    client, server = proxy.client("stranger", offers), proxy.server("stranger", offers)
    client.load_cert_chain(proxy.file("other"), proxy.file("other.key"))
    server.load_verify_locations(proxy.file("other"))
    server.verify_mode, server.maximum_version = ssl.CERT_REQUIRED, version
    with ThreadPoolExecutor(1) as pool:
        guest = pool.submit(client.wrap_socket, connection.guest, server_hostname=HOST)
        with pytest.raises(ssl.SSLError, match="certificate"):
            accept(server, connection.upstream)
        upstream = accept(server, connection.next_upstream())

    guest.result().sendall(b"\x10\0")
    assert upstream.recv(2) == b"\x10\0"
    assert upstream.selected_alpn_protocol() == (offers[0] if offers else None)


def test_a_server_that_cannot_be_asked_gets_no_unread_tls(proxy):
    connection = proxy.open(port=2053, **proxy.identity)
    with ThreadPoolExecutor(1) as pool:
        guest = pool.submit(
            proxy.client(offers=[]).wrap_socket, connection.guest, server_hostname=HOST
        )
        connection.upstream.recv(1)
        connection.upstream.close()

    guest.result().sendall(GET)
    assert read_rest(guest.result()).startswith(b"HTTP/1.1 502 ")


def test_another_protocol_works_within_tls_on_port_443_and_its_server_may_speak_first(proxy):
    connection = proxy.open(**proxy.identity)
    shake_hands(connection, proxy.client(offers=[]), proxy.server())
    connection.upstream.sendall(b"* OK\r\n")
    assert read_until(connection.guest, b"\n") == b"* OK\r\n"
    connection.guest.sendall(b"a NOOP\r\n")
    assert read_until(connection.upstream, b"\n") == b"a NOOP\r\n"


def test_tls_that_starts_later_passes_unread(proxy):
    connection = proxy.open(port=5432, **proxy.identity)
    request = bytes.fromhex("00000008 04d2162f")
    connection.guest.sendall(request)
    read_until(connection.upstream, request)
    connection.upstream.sendall(b"S")
    read_until(connection.guest, b"S")

    shake_hands(connection, proxy.client("stranger"), proxy.server("stranger"))
    connection.guest.sendall(b"query")
    assert connection.upstream.recv(9) == b"query"


def test_a_guest_that_pins_a_certificate_is_told_of_the_rule_for_that(proxy):
    connection = proxy.open(**proxy.identity)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(connection, proxy.client("real"), proxy.server())

    assert "'passthrough api.test'" in connection.await_report("refused")["detail"]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_so_is_one_whose_web_server_wants_a_client_certificate(proxy, version):
    connection, server = proxy.open(**proxy.identity), proxy.server()
    server.verify_mode, server.maximum_version = ssl.CERT_REQUIRED, version
    with ThreadPoolExecutor(1) as pool:
        pool.submit(accept, server, connection.upstream)
        guest = proxy.client().wrap_socket(connection.guest, server_hostname=HOST)
    guest.sendall(GET)

    assert b"a client certificate, which needs the rule 'passthrough" in read_rest(guest)


# HTTP/1


def test_without_a_secret_encodings_lengths_methods_and_trailers_are_kept(secured):
    body = gzip.compress(b"text")
    for request, reply in (
        (
            b"GET /a?b HTTP/1.1\r\nHost: API.test:443\r\nAccept-Encoding: gzip, br" + END,
            b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d" % len(body)
            + (END + body),
        ),
        (b"VERSION-CONTROL / HTTP/1.1\r\nHost: api.test." + END, EMPTY),
        (b"OPTIONS * HTTP/1.1\r\nHost: api.test" + END, EMPTY),
        (
            b"PUT / HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nA: 1"
            + END,
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nB: 2" + END,
        ),
    ):
        secured.guest.sendall(request)
        assert read_until(secured.upstream, request[-12:]) == request
        secured.upstream.sendall(reply)
        assert read_until(secured.guest, reply[-12:]) == reply
    assert secured.questions == []


def test_the_guest_learns_how_long_the_server_keeps_an_idle_connection(secured):
    reply = b"HTTP/1.1 204 Fine\r\nKeep-Alive: timeout=5\r\nConnection: keep-alive" + END
    secured.guest.sendall(GET)
    read_until(secured.upstream, END)
    secured.upstream.sendall(reply)

    assert read_until(secured.guest, END) == reply


def test_a_url_for_the_right_name_becomes_a_path(secured):
    secured.guest.sendall(GET.replace(b"/", b"https://api.test?q", 1))

    assert read_until(secured.upstream, END) == GET.replace(b"/", b"/?q", 1)


@pytest.mark.parametrize("protocol", [b"h2c", b"H2C", b"websocket, h2c", b"TLS/1.2", b"HTTP/2.0"])
def test_no_upgrade_leads_to_requests_that_are_not_read(secured, protocol):
    upgrade = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: " + protocol
    secured.guest.sendall(GET[:-2] + b"HTTP2-Settings: AAMAAABk\r\n" + upgrade + END)
    assert read_until(secured.upstream, END) == GET

    secured.upstream.sendall(b"HTTP/1.1 101 Anyway\r\n" + upgrade + END)
    assert read_rest(secured.guest).startswith(b"HTTP/1.1 502 ")


@pytest.mark.parametrize("protocol", [b"websocket", b"SPDY/3.1"])
def test_after_another_upgrade_bytes_flow_until_both_sides_have_finished(proxy, protocol):
    connection = proxy.open(port=80)
    upgrade = b"Sec-WebSocket-Extensions: deflate\r\nUpgrade: %s\r\nConnection: Upgrade" % protocol
    connection.guest.sendall(GET[:-2] + upgrade + END + b"early")
    assert read_until(connection.upstream, END) == GET[:-2] + upgrade + END

    connection.upstream.sendall(b"HTTP/1.1 101 Go\r\n" + upgrade + END + b"hello")
    connection.upstream.shutdown(socket.SHUT_WR)
    assert read_rest(connection.guest) == b"HTTP/1.1 101 Go\r\n" + upgrade + END + b"hello"
    connection.guest.sendall(b", late")
    connection.guest.shutdown(socket.SHUT_WR)
    assert read_rest(connection.upstream) == b"early, late"
    assert connection.await_end() == {"is": "closed"}


def test_an_upgrade_may_have_an_empty_body(secured):
    upgrade = b"Upgrade: tcp\r\nContent-Length: 0\r\nConnection: Upgrade" + END
    request = GET.replace(b"GET", b"POST")[:-2] + upgrade
    secured.guest.sendall(request + b"input")
    assert read_until(secured.upstream, END) == request

    secured.upstream.sendall(b"HTTP/1.1 101 Go\r\n" + upgrade)
    assert read_until(secured.upstream, b"t") == b"input"


def test_an_early_reply_arrives_although_the_server_reads_no_more(proxy):
    connection, size = proxy.open(port=80), 8 << 20
    with ThreadPoolExecutor(1) as pool:
        head = b"PUT / HTTP/1.1\r\nContent-Length: %d" % size
        upload = pool.submit(connection.guest.sendall, head + END + bytes(size))
        read_until(connection.upstream, END)
        connection.upstream.sendall(EMPTY.replace(b"200", b"413"))
        connection.upstream.close()

        upload.result()
        assert read_rest(connection.guest).startswith(b"HTTP/1.1 413 ")


def test_a_server_may_reply_before_it_is_asked(proxy):
    connection = proxy.open(port=80)
    connection.upstream.sendall(EMPTY)
    connection.upstream.shutdown(socket.SHUT_WR)
    connection.guest.sendall(GET)

    assert read_rest(connection.guest).startswith(b"HTTP/1.1 200 ")
    assert read_rest(connection.upstream) == GET


@pytest.mark.parametrize("spec", [{}, {"http_only": True}, {"adds_tls": True}])
@pytest.mark.parametrize("resets", [False, True])
def test_when_a_server_times_out_an_unused_connection_the_guests_ends_too(proxy, spec, resets):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        front = proxy.front(listener.getsockname()[1], **spec)
        with socket.create_connection(("127.0.0.1", front.port), WAIT_TIMEOUT) as guest:
            upstream = listener.accept()[0]
            if "adds_tls" in spec:
                upstream = accept(proxy.server(), upstream)
            if resets:
                upstream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            else:
                upstream.sendall(EMPTY.replace(b"200 OK", b"408 Request Timeout"))
            upstream.close()

            assert read_rest(guest) == b""


def test_a_denied_request_gets_the_reason_and_its_body_is_no_request(proxy):
    connection = proxy.open_in_clear()
    connection.answer = {"denied": "no rule allows PUT /caf\u00e9\r\nX: 1"}
    connection.guest.sendall(b"PUT / HTTP/1.1\r\nContent-Length: %d" % len(GET) + END)

    head = read_until(connection.guest, END)
    assert head.startswith(b"HTTP/1.1 403 Forbidden\r\n")
    assert b"\r\nHutch-Error: no rule allows PUT /caf????X: 1\r\n" in head
    assert read_until(connection.guest, b"\n").startswith(b"hutch: no rule allows PUT")
    connection.answer = {}
    connection.guest.sendall(GET + GET.replace(b"/", b"/next", 1))
    assert read_until(connection.upstream, END).startswith(b"GET /next ")


@pytest.mark.parametrize(
    ("start", "hides_path", "overrides_method"),
    [
        ("GET /@scope%2fname HTTP/1.1", False, False),
        ("GET /a/%2e%2e/b HTTP/1.1", True, False),
        ("GET //a/b HTTP/1.1", True, False),
        ("GET / HTTP/1.1\r\nX-Original-URL: /b", True, False),
        ("GET /?_method=PUT HTTP/1.1", False, True),
        ("GET / HTTP/1.1\r\nX_HTTP_Method_Override: PUT", False, True),
        ("delete / HTTP/1.1", False, True),
    ],
)
def test_hutchd_hears_of_a_path_or_a_method_in_disguise(proxy, start, hides_path, overrides_method):
    connection = proxy.open_in_clear()
    connection.guest.sendall(start.encode() + END)
    read_until(connection.upstream, END)

    [question] = connection.questions
    assert (question["hides_path"], question["overrides_method"]) == (hides_path, overrides_method)
    assert question["ambiguous"] == (hides_path or overrides_method)


def test_a_first_line_that_the_end_of_the_stream_completes_is_no_other_protocol(proxy):
    connection = proxy.open_in_clear()
    connection.guest.sendall(b"DELETE /admin HTTP/1.1")
    connection.guest.shutdown(socket.SHUT_WR)

    assert read_rest(connection.upstream) == b""


# Isolates and workers


def test_a_plain_client_reaches_a_server_with_tls(proxy):
    connection = proxy.open(adds_tls=True, asks=True)
    upstream = accept(proxy.server(speaks=HTTP), connection.upstream)
    connection.guest.sendall(GET)

    assert b"Authorization: Bearer" in read_until(upstream, END)
    assert connection.questions[0]["tls"] is True
    upstream.sendall(b"HTTP/1.1 204 Fine\r\nHutch-Error: forged" + END)
    assert read_until(connection.guest, END) == b"HTTP/1.1 204 Fine" + END


def test_a_worker_learns_from_the_target_whether_the_guest_used_tls(proxy):
    for port, url in ((80, b"http://api.test/"), (8443, b"https://api.test:8443/")):
        connection = proxy.open(to_worker=True, port=port, **proxy.identity)
        if port != 80:
            connection.guest = proxy.client().wrap_socket(connection.guest, server_hostname=HOST)
        connection.guest.sendall(GET)

        assert read_until(connection.upstream, END) == GET.replace(b"/", url, 1)
        failure = b"HTTP/1.1 502 No\r\nHutch-Error: it threw\r\nContent-Length: 0" + END
        connection.upstream.sendall(failure)
        assert read_until(connection.guest, END) == failure


def test_a_worker_that_hangs_up_on_an_http_2_guest_resets_that_stream(proxy):
    connection = proxy.open(to_worker=True, **proxy.identity)
    guest = proxy.client(offers=["h2"]).wrap_socket(connection.guest, server_hostname=HOST)
    client = Http2End(guest, is_client=True)
    client.request(request_fields("/a"))

    assert read_until(connection.upstream, END).startswith(b"GET https://api.test/a HTTP/1.1\r\n")
    connection.upstream.sendall(
        b"HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\nContent-Length: 9" + END + b"part"
    )
    assert client.expect(ResponseReceived).headers == [(":status", "200"), ("content-length", "9")]
    connection.upstream.close()
    reset = bytes.fromhex("000004 03 00 00000001 00000002")
    assert reset in read_rest(guest)
