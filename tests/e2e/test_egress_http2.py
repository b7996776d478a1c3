"""hutch-egress and HTTP/2, frame by frame. No guest is needed."""

import base64
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from h2.errors import ErrorCodes
from h2.events import (
    ConnectionTerminated,
    DataReceived,
    InformationalResponseReceived,
    PingAckReceived,
    RemoteSettingsChanged,
    RequestReceived,
    ResponseReceived,
    StreamReset,
    TrailersReceived,
)

from harness import process, wait_until
from harness.egress_http2 import Http2End, request_fields
from harness.egress_proxy import (
    HTTP,
    PLACEHOLDER,
    VALUE,
    EgressProxy,
    read_rest,
    read_until,
    shake_hands,
)

OK = [(":status", "200")]
POST = request_fields(method="POST")
CALL = [*POST, ("content-type", "application/grpc"), ("te", "trailers")]
END = b"\r\n\r\n"
MIB = 1 << 20


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with ExitStack() as cleanup:
        yield EgressProxy(tmp_path_factory.mktemp("proxy"), cleanup)


@pytest.fixture
def connection(proxy):
    connection = proxy.open_with_identity()
    yield connection
    connection.close()
    wait_until(lambda: proxy.thread_count == 1, "the threads have ended")


@pytest.fixture
def ends(proxy, connection):
    """The client and the server."""
    shake_hands(connection, proxy.client(), proxy.server(speaks=HTTP))
    return Http2End(connection.guest, is_client=True), Http2End(
        connection.upstream, is_client=False
    )


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def settle(end):
    """Returns once hutch-egress has read all that END has sent."""
    end.ping(bytes(8))
    end.flush()
    end.expect(PingAckReceived)


def test_a_secret_is_added_and_masked_in_heads_body_and_trailers(ends):
    client, server = ends
    stream = client.request([*POST, ("authorization", "own"), ("accept-encoding", "br")], end=False)
    client.send(stream, [("x-sum", "1"), ("x-http-method-override", "DELETE")], end=True)
    assert server.expect(RequestReceived).headers == [
        *POST,
        ("authorization", f"Bearer {VALUE}"),
        ("accept-encoding", "identity"),
    ]
    assert server.expect(TrailersReceived).headers == [("x-sum", "1")]

    server.send(1, [(":status", "103"), ("link", VALUE)])
    server.send(1, [*OK, ("x-seen", VALUE), ("hutch-error", "forged"), ("alt-svc", 'h3=":443"')])
    for byte in f"<{VALUE}>":
        server.send(1, byte.encode())
    details = base64.b64encode(f"<{VALUE}".encode()).decode().rstrip("=")
    server.send(1, [("x-late", VALUE), ("details-bin", details)], end=True)

    assert dict(client.expect(InformationalResponseReceived).headers)["link"] == PLACEHOLDER
    assert client.expect(ResponseReceived).headers == [*OK, ("x-seen", PLACEHOLDER)]
    body = b""
    while isinstance(event := client.expect(DataReceived, TrailersReceived), DataReceived):
        body += event.data
    trailers = dict(event.headers)
    assert body.decode() == f"<{PLACEHOLDER}>"
    assert trailers["x-late"] == PLACEHOLDER
    assert base64.b64decode(trailers["details-bin"]).decode() == f"<{PLACEHOLDER:*<{len(VALUE)}}"


@pytest.mark.parametrize(
    "fields",
    [
        request_fields(authority="evil.test"),
        request_fields(authority="api.test:8443"),
        [*request_fields(), ("host", "evil.test")],
        [(":method", "GET"), (":scheme", "x"), (":authority", "api.test"), (":path", "x://evil/")],
        [(":method", "CONNECT"), (":authority", "api.test:443")],
    ],
)
def test_a_stream_for_another_host_is_refused_and_the_others_finish(ends, connection, fields):
    client, server = ends
    client.request()
    refused = client.request(fields)
    server.expect(RequestReceived)

    reply = client.expect(ResponseReceived)
    assert (reply.stream_id, reply.headers[0]) == (refused, (":status", "421"))
    assert connection.await_end()["is"] == "refused"
    server.send(1, OK)
    server.send(1, b"whole", end=True)
    assert client.read_body().startswith(b"hutch: ")
    assert client.read_body() == b"whole"
    assert client.expect(ConnectionTerminated).last_stream_id == refused
    assert isinstance(server.expect(RequestReceived, ConnectionTerminated), ConnectionTerminated)


@pytest.mark.parametrize(
    "fields",
    [
        request_fields("/a HTTP/1.1\r\nHost: evil.test\r\n\r\nGET /"),
        request_fields(method="GET /a"),
        request_fields(method="X" * 65),
        [*request_fields(), ("x", "1\r\nHost: evil.test")],
        [*request_fields(), ("transfer-encoding", "chunked")],
        [*POST, ("content-length", "5")],
        [*request_fields(), *[("x", "y" * 1000)] * 90],
        [*request_fields(), *[("x", "y")] * 1001],
    ],
)
def test_a_malformed_stream_is_reset_unasked(ends, connection, fields):
    client, _ = ends
    client.request(fields)

    assert client.expect(StreamReset).error_code != ErrorCodes.NO_ERROR
    assert "not valid HTTP/2" in connection.await_report("refused")["detail"]
    assert connection.questions == []


def test_an_earlier_fault_does_not_hide_a_stream_for_another_host(ends, connection):
    client, _ = ends
    client.request()
    client.request([*request_fields(), ("connection", "close")])
    assert "not valid" in connection.await_report("refused")["detail"]

    client.request(request_fields(authority="evil.test"))
    assert "evil.test" in connection.await_report("refused")["detail"]


def test_a_denied_stream_gets_the_reason_and_the_connection_goes_on(ends, connection):
    client, server = ends
    connection.answer = {"denied": "no rule allows POST"}
    stream = client.request(POST, end=False)

    assert client.expect(ResponseReceived).headers[0] == (":status", "403")
    assert client.read_body() == b"hutch: no rule allows POST\n"
    client.send(stream, b"unwanted", end=True)
    connection.answer = {}
    client.request(request_fields("/next"))
    assert server.expect(RequestReceived).headers == request_fields("/next")


def test_resets_pass_both_ways_with_their_codes(ends):
    client, server = ends
    for _ in range(3):
        client.request(POST, end=False)
        server.expect(RequestReceived)

    client.reset_stream(1, ErrorCodes.CANCEL)
    client.flush()
    assert server.expect(StreamReset).error_code == ErrorCodes.CANCEL

    server.reset_stream(3, ErrorCodes.REFUSED_STREAM)
    server.flush()
    assert client.expect(StreamReset).error_code == ErrorCodes.REFUSED_STREAM

    server.send(5, OK)
    server.send(5, b"early", end=True)
    server.reset_stream(5, ErrorCodes.NO_ERROR)
    server.flush()
    assert client.read_body() == b"early"
    assert client.expect(StreamReset).error_code == ErrorCodes.NO_ERROR


def test_a_servers_goaway_reaches_the_guest_and_cuts_no_reply(ends, connection):
    client, server = ends
    for _ in range(2):
        client.request()
        server.expect(RequestReceived)
    connection.upstream.sendall(frame(7, 0, 0, (1).to_bytes(4) + bytes(4)))

    read_until(connection.guest, frame(3, 0, 3, ErrorCodes.REFUSED_STREAM.to_bytes(4)))
    read_until(connection.guest, frame(7, 0, 0, (3).to_bytes(4) + bytes(4)))
    server.send(1, OK)
    server.send(1, b"whole", end=True)
    assert b"whole" in read_rest(connection.guest)
    assert connection.await_report("finished", "broken")["is"] == "finished"


def test_when_the_server_dies_no_reply_seems_whole(ends, connection):
    client, server = ends
    for fields in (request_fields(), CALL, request_fields()):
        client.request(fields)
        server.expect(RequestReceived)
    server.send(1, OK)
    server.send(3, [*OK, ("content-type", "application/grpc")])
    server.send(3, b"\0\0\0\0\x20" + VALUE[:-1].encode())
    settle(server)
    connection.upstream.close()

    # The client's library takes nothing after a GOAWAY.
    data, frames = read_rest(connection.guest), []
    while data:
        end = 9 + int.from_bytes(data[:3])
        frames, data = [*frames, data[:end]], data[end:]
    events = client.receive_data(b"".join(each for each in frames if each[3] != 7))
    seen = {(type(event), getattr(event, "stream_id", 0)): event for event in events}
    assert (StreamReset, 1) in seen
    assert dict(seen[TrailersReceived, 3].headers)["grpc-status"] == "14"
    assert seen[ResponseReceived, 5].headers[0] == (":status", "502")
    assert VALUE[:3].encode() not in b"".join(frames)


def test_a_server_that_closes_an_idle_connection_as_a_request_comes_is_no_fault(ends, connection):
    client, server = ends
    client.request()
    server.expect(RequestReceived)
    server.send(1, OK, end=True)
    client.read_body()
    client.request()
    server.expect(RequestReceived)
    settle(client)
    connection.upstream.close()

    assert read_rest(connection.guest) == b""
    assert connection.await_report("finished", "broken")["is"] == "finished"


def test_a_stream_that_is_not_read_holds_up_its_server_but_no_other_stream(ends):
    client, server = ends
    client.increment_flow_control_window(1 << 30)
    for stream in (1, 3):
        client.request()
        server.expect(RequestReceived)
        server.send(stream, OK)

    sent = 0
    while window := min(server.local_flow_control_window(1), 16384):
        server.send(1, bytes(window))
        settle(server)
        sent += window
        assert sent < MIB
    server.send(3, b"other", end=True)
    while (event := client.expect(DataReceived)).stream_id != 3:
        pass
    assert event.data == b"other"


def test_the_window_of_a_stream_that_is_read_grows_for_a_distant_server(ends):
    client, server = ends
    client.increment_flow_control_window(1 << 30)
    client.increment_flow_control_window(1 << 30, client.request())
    client.flush()
    server.expect(RequestReceived)
    server.send(1, OK)

    for _ in range(64):
        server.send(1, bytes(16384))
        client.expect(DataReceived)
        settle(server)
    assert server.local_flow_control_window(1) > MIB // 4


def test_the_guest_is_told_how_many_streams_the_server_takes_at_once(ends):
    client, server = ends
    for limit, told in ((7, 7), (1000, 256)):
        server.update_settings({3: limit})
        server.flush()
        while client.remote_settings.max_concurrent_streams != told:
            client.expect(RemoteSettingsChanged)


def test_streams_that_came_before_the_servers_limit_wait(proxy, connection):
    shake_hands(connection, proxy.client(), proxy.server(speaks=HTTP))
    client = Http2End(connection.guest, is_client=True)
    streams = [client.request(request_fields(f"/{number}")) for number in range(102)]
    client.reset_stream(streams[100])
    settle(client)

    server = Http2End(connection.upstream, is_client=False)
    for _ in range(100):
        server.expect(RequestReceived)
    server.send(1, OK, end=True)
    assert server.expect(RequestReceived).headers[3] == (":path", "/101")
    assert len(connection.questions) == 101


def test_a_compressed_reply_does_not_swell_in_memory(proxy, ends):
    client, server = ends
    packer = zlib.compressobj()
    bomb = b"".join(packer.compress(bytes(MIB)) for _ in range(8)) + packer.flush()
    with process.growing_less_than(4 * MIB, proxy.pid):
        client.request()
        server.expect(RequestReceived)
        server.send(1, [*OK, ("content-encoding", "deflate")])
        server.send(1, bomb, end=True)
        assert client.read_body() == bytes(8 * MIB)


def test_a_grpc_message_that_cannot_be_unpacked_is_withheld(ends):
    client, server = ends
    client.request(CALL)
    server.expect(RequestReceived)
    server.send(1, [*OK, ("content-type", "application/grpc"), ("grpc-encoding", "snappy")])
    server.send(1, b"\1\0\0\0\3abc")

    event = client.expect(DataReceived, TrailersReceived)
    assert "compressed" in dict(event.headers)["grpc-message"]


GET_BLOCK = b"\x82\x87\x84\x01\x08api.test"
FLOODS = {
    "rapid reset": lambda n: frame(1, 5, n, GET_BLOCK) + frame(3, 0, n, bytes(4)),
    "continuation": lambda n: frame(1, 0, 1, GET_BLOCK) if n == 1 else frame(9, 0, 1),
    "streams": lambda n: frame(1, 5, n, GET_BLOCK),
    "pings": lambda _: frame(6, 0, 0, bytes(8)),
    "settings": lambda _: frame(4, 0, 0),
    # Each refers 19 times to a field of 4,000 bytes that the first has sent.
    "compressed fields": lambda n: frame(
        1, 5, n, GET_BLOCK + (b"\x40\1x\x7f\xa1\x1e" + b"y" * 4000 if n == 1 else b"\xbe" * 19)
    ),
}


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_takes_little_memory_and_hardly_reaches_the_server(proxy, ends, connection, kind):
    flood = b"".join(map(FLOODS[kind], range(1, 200_000, 2)))
    with process.growing_less_than(32 * MIB, proxy.pid), ThreadPoolExecutor(1) as pool:
        received = pool.submit(read_rest, connection.upstream)
        connection.guest.settimeout(0.5)
        with suppress(OSError):
            connection.guest.sendall(flood)
        connection.reports.close()
        assert len(received.result()) < 16 * MIB
    assert len(connection.questions) < 1500


@pytest.mark.slow
def test_many_connections_together_cannot_fill_the_memory_or_starve_another(proxy, cleanup):
    post = GET_BLOCK.replace(b"\x82", b"\x83")
    uploads = b"".join(
        frame(1, 4, stream, post) + frame(0, 0, stream, bytes(16000)) * 4
        for stream in range(1, 500, 2)
    )
    with process.growing_less_than(640 * MIB, proxy.pid):
        for _ in range(50):
            stalled = proxy.open(port=80)
            cleanup.callback(stalled.close)
            Http2End(stalled.guest, is_client=True)
            stalled.guest.sendall(uploads)
    wait_until(lambda: process.are_resting([proxy.pid]), "it has nothing to do")

    client, server = open_in_clear(proxy, cleanup)
    client.send(client.request(POST, end=False), b"small", end=True)
    assert server.read_body() == b"small"


def open_in_clear(proxy, cleanup):
    connection = proxy.open(port=80)
    cleanup.callback(connection.close)
    return Http2End(connection.guest, is_client=True), Http2End(
        connection.upstream, is_client=False
    )


def use_up_memory(proxy, cleanup):
    """Opens streams whose windows add up to more than all connections may have."""
    for _ in range(34):
        connection = proxy.open(port=80)
        cleanup.callback(connection.close)
        connection.upstream.sendall(frame(4, 0, 0))
        client = Http2End(connection.guest, is_client=True)
        connection.guest.sendall(b"".join(frame(1, 5, n, GET_BLOCK) for n in range(1, 512, 2)))
        # Streams are passed on after a ping that came with them is answered.
        settle(client)
        settle(client)


def test_when_others_use_up_the_memory_replies_go_on_and_further_streams_wait(proxy, cleanup):
    client, server = open_in_clear(proxy, cleanup)
    client.update_settings({4: 0})
    client.increment_flow_control_window(1 << 30)
    streams = [client.request() for _ in range(24)]
    for _ in streams:
        server.expect(RequestReceived)

    with ExitStack() as others:
        use_up_memory(proxy, others)
        client.request(request_fields("/late"))
        settle(client)
        for stream in streams:
            server.send(stream, OK)
            for _ in range(4):
                server.send(stream, bytes(16_000))
        server.send(1, [("x-sum", "1")], end=True)
        server.ping(bytes(8))
        server.flush()
        event = server.expect(PingAckReceived, StreamReset, RequestReceived)
        assert isinstance(event, PingAckReceived)

        newcomer, its_server = open_in_clear(proxy, cleanup)
        newcomer.request()
        its_server.expect(RequestReceived)

    assert server.expect(RequestReceived).headers[3] == (":path", "/late")
    client.increment_flow_control_window(MIB, 1)
    client.flush()
    assert client.read_body() == bytes(64_000)


def test_a_last_byte_that_waits_keeps_no_others_in_memory(proxy, ends):
    client, server = ends
    client.update_settings({4: 0})
    client.increment_flow_control_window(1 << 30)
    with process.growing_less_than(2 * MIB, proxy.pid):
        for _ in range(100):
            stream = client.request()
            server.expect(RequestReceived)
            server.send(stream, OK)
            for _ in range(3):
                server.send(stream, bytes(16_000))
            settle(server)
            client.increment_flow_control_window(47_999, stream)
            client.flush()
            for _ in range(3):
                client.expect(DataReceived)


def test_streams_to_an_http_1_server_get_a_connection_each(proxy, connection):
    shake_hands(connection, proxy.client(offers=["h2"]), proxy.server())
    connection.answer = {}
    client = Http2End(connection.guest, is_client=True)
    client.request([*request_fields("/slow"), ("cookie", "a=1"), ("cookie", "b=2")])
    assert read_until(connection.upstream, END) == (
        b"GET /slow HTTP/1.1\r\nHost: api.test\r\ncookie: a=1; b=2" + END
    )

    stream = client.request(POST, end=False)
    second = proxy.server().wrap_socket(connection.next_upstream(), server_side=True)
    client.send(stream, b"hi", end=True)
    assert b"Transfer-Encoding: chunked" in read_until(second, END)
    assert read_until(second, END) == b"2\r\nhi\r\n0" + END
    second.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked" + END + b"0\r\nX-Sum: 1" + END)
    assert client.expect(TrailersReceived).headers == [("x-sum", "1")]

    client.request(request_fields("/again"))
    assert read_until(second, END).startswith(b"GET /again ")
    second.close()


def test_in_clear_text_a_server_may_send_its_settings_first(proxy):
    connection = proxy.open(port=80)
    server = Http2End(connection.upstream, is_client=False)
    client = Http2End(connection.guest, is_client=True)
    client.request()

    assert server.expect(RequestReceived).headers[1] == (":scheme", "http")
    client.request(request_fields(authority="evil.test"))
    assert client.expect(ResponseReceived).headers[0] == (":status", "421")
    connection.close()
