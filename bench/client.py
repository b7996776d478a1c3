"""The timed client. Its own time would be on both sides of a ratio, and so flatter it.

While the clock runs, it only sends bytes that were made beforehand, and finds the reply's end.
"""

import io
import json
import re
import socket
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPResponse
from typing import Self, cast
from urllib.parse import urlencode

from harness import Daemon, Json
from harness.wait import WAIT_TIMEOUT

from .figure import MB

HEAD_END, LAST_CHUNK = b"\r\n\r\n", b"\r\n0\r\n\r\n"
FRAMING = re.compile(rb"\nContent-Length: (\d+)|\nTransfer-Encoding")


def set_timeouts(connection: socket.socket) -> socket.socket:
    """Time-outs in the kernel, where Python's own would poll before every call."""
    connection.setblocking(True)
    # On a socket that it knows to be vsock's, Python sets no option that is a structure.
    with socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as twin:
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            twin.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", int(WAIT_TIMEOUT), 0))
    return connection


def request(method: str, route: str, body: Json = b"", accept: str = "*/*", **query: str) -> bytes:
    payload = body if isinstance(body, bytes) else json.dumps(body).encode()
    target = f"/v1{route}?{urlencode(query)}".rstrip("?")
    head = f"{method} {target} HTTP/1.1\r\nHost: hutch\r\nAccept: {accept}\r\n"
    return f"{head}Content-Length: {len(payload)}\r\n\r\n".encode() + payload


@dataclass(frozen=True)
class Reply:
    seconds: float
    body: bytes

    @property
    def json(self) -> Json:
        return json.loads(self.body)


class _Recording(io.BytesIO):
    """Stands in for the socket that HTTPResponse reads."""

    def makefile(self, _mode: str) -> Self:
        return self


class Client:
    """One connection, kept alive. `room` is for the longest reply."""

    def __init__(self, server: Daemon | socket.socket, room: int = MB) -> None:
        self._socket = set_timeouts(server.api.connect() if isinstance(server, Daemon) else server)
        self._buffer = bytearray(room)
        self._view = memoryview(self._buffer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def time(self, request: bytes, meanwhile: Callable[[], None] | None = None) -> Reply:
        """The request must succeed. `meanwhile` does what the server needs in order to reply."""
        start = time.perf_counter()
        self._socket.sendall(request)
        if meanwhile:
            meanwhile()
        length = self._receive_reply()
        seconds = time.perf_counter() - start

        response = HTTPResponse(cast(socket.socket, _Recording(self._view[:length])))
        response.begin()
        body = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{request[:80]!r} gave {response.status}: {body!r}")
        return Reply(seconds, body)

    def time_until(self, request: bytes, words: bytes) -> float:
        """The seconds until a streamed reply has had those words. It is then read to its end."""
        start, length = time.perf_counter(), 0
        self._socket.sendall(request)
        while self._buffer.find(words, 0, length) < 0:
            length = self._receive(length)
        seconds = time.perf_counter() - start
        self._receive_reply(length)
        return seconds

    def _receive_reply(self, length: int = 0) -> int:
        while (head := self._buffer.find(HEAD_END, 0, length)) < 0:
            length = self._receive(length)
        if framing := FRAMING.search(self._buffer, 0, head):
            if size := framing[1]:
                while length < head + len(HEAD_END) + int(size):
                    length = self._receive(length)
            else:
                while not self._buffer.endswith(LAST_CHUNK, 0, length):
                    length = self._receive(length)
        return length

    def _receive(self, length: int) -> int:
        if not (more := self._socket.recv_into(self._view[length:])):
            raise EOFError("hutchd has hung up, or its reply is longer than the room for it")
        return length + more
