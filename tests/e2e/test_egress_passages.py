"""hutch-egress on connections that it only passes through. No guest is needed."""

import os
import random
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until
from harness.gateway import HOST, Gateway, read_rest, read_until


@pytest.fixture
def gateway(tmp_path, cleanup):
    return Gateway(tmp_path, cleanup)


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


def status_of(gateway):
    lines = Path(f"/proc/{gateway.pid}/status").read_text().splitlines()
    return {key: value.split() for key, value in (line.split(":", 1) for line in lines)}


def test_it_has_no_privileges_no_network_and_no_files(gateway):
    status = status_of(gateway)

    assert set(status["Uid"] + status["Gid"]) == {"65534"}
    assert int(status["CapPrm"][0], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    assert os.readlink(f"/proc/{gateway.pid}/ns/net") != os.readlink("/proc/self/ns/net")
    assert sorted(os.listdir(f"/proc/{gateway.pid}/fd")) == ["0", "1", "2"]


def test_a_server_may_speak_first_and_each_side_may_finish_alone(gateway):
    for passage in (gateway.open(), gateway.open_with_identity()):
        passage.upstream.sendall(b"SSH-2.0-server\r\n")
        assert read_until(passage.guest, b"\n") == b"SSH-2.0-server\r\n"
        passage.guest.sendall(b"S")
        assert passage.upstream.recv(10) == b"S"

        passage.guest.shutdown(socket.SHUT_WR)
        assert read_rest(passage.upstream) == b""
        passage.upstream.sendall(b"still here")
        passage.upstream.close()
        assert read_rest(passage.guest) == b"still here"
        passage.await_report("finished")
        assert passage.await_end() == {"is": "closed"}


def test_bytes_flow_both_ways_at_once_and_unchanged(gateway):
    passage, data = gateway.open(), b"x" + random.Random(1).randbytes(4 << 20)

    def send(end):
        end.sendall(data)
        end.shutdown(socket.SHUT_WR)

    with ThreadPoolExecutor(4) as pool:
        ends = (passage.guest, passage.upstream)
        sending = pool.map(send, ends)
        assert list(pool.map(read_rest, ends)) == [data, data]
        list(sending)


def test_tls_for_the_allowed_name_passes_however_its_hello_is_split(gateway):
    hello = client_hello(HOST.upper())
    for sent in (hello, in_records_of(100, hello), in_records_of(7, hello)):
        passage = gateway.open()
        passage.guest.sendall(sent)
        passage.guest.shutdown(socket.SHUT_WR)
        assert read_rest(passage.upstream) == sent


def test_tls_for_another_name_never_reaches_the_upstream(gateway):
    hello = client_hello("evil.test")
    warning = bytes([21, 3, 1, 0, 2, 1, 90])
    for sent, why in (
        (hello, "the TLS server name is evil.test, not api.test"),
        (in_records_of(7, hello), "evil.test"),
        (hello[:1] + b"\1\0" + hello[3:], "TLS"),
        (warning + hello, "TLS"),
        (client_hello(f"{HOST}.evil.test"), "api.test.evil.test"),
        (client_hello(None), "no server name"),
        (client_hello(HOST)[:-1], "cannot be read"),
    ):
        for passage in (gateway.open(), gateway.open_with_identity()):
            passage.guest.sendall(sent)
            passage.guest.shutdown(socket.SHUT_WR)

            end = passage.await_end()
            assert end["is"] == "refused"
            assert why in end["detail"]
            assert read_rest(passage.upstream) == b""


def test_any_name_passes_where_an_address_was_allowed(gateway):
    passage, hello = gateway.open(checks_name=False), client_hello("any.test")
    passage.guest.sendall(hello)
    passage.guest.shutdown(socket.SHUT_WR)

    assert read_rest(passage.upstream) == hello


def test_two_hundred_connections_stay_small_and_leave_nothing_when_cut(gateway):
    before = int(status_of(gateway)["VmRSS"][0])
    passages, hello = [gateway.open() for _ in range(200)], client_hello(HOST)
    for passage in passages:
        passage.guest.sendall(hello + b"!end")
        read_until(passage.upstream, b"!end")
        passage.upstream.sendall(bytes(1 << 16))

    assert int(status_of(gateway)["VmRSS"][0]) - before < 200 * 200  # KiB
    for passage in passages:
        passage.reports.close()
    wait_until(lambda: gateway.thread_count == 1, "the threads have ended")
    assert len(os.listdir(f"/proc/{gateway.pid}/fd")) == 3
