"""Just enough of the link protocol (proto/README.md) to make one request at a time."""

import itertools
import json
import random
import socket
import struct
from collections.abc import Sequence
from typing import Self

from harness import Json

MARKER, VERSION = bytes.fromhex("f8e8f5f4e3c89db1"), 1
HEADER = struct.Struct(">IIBB")
OPEN, MESSAGE, CLOSE = 1, 2, 6


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._reader = self._socket.makefile("rb")
        self._stream_ids = itertools.count(1, 2)
        self._greet()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()
        self._socket.close()

    def ask(self, op: str, **members: object) -> Json:
        """Returns the last message of an answer that is shorter than a stream's window."""
        stream = next(self._stream_ids)
        self._send(stream, OPEN, json.dumps({"op": op, **members}).encode())
        message: Json = {"error": "no answer"}
        while (frame := self._receive())[0] != CLOSE:
            if frame[0] == MESSAGE:
                message = json.loads(frame[1])
        self._send(stream, CLOSE)
        if "error" in message:
            raise RuntimeError(f"{op} failed in the baseline's guest: {message['error']}")
        return message

    def run(self, argv: Sequence[str]) -> None:
        message = self.ask("process.start", argv=argv, user="user", attach=True)
        if message["exit"] != {"code": 0}:
            raise RuntimeError(f"{argv} failed in the baseline's guest: {message}")

    def _greet(self) -> None:
        nonce = bytes(random.choices(range(1, 128), k=15))
        self._socket.sendall(MARKER + bytes([VERSION]) + nonce)
        seen = b""
        while not seen.endswith(nonce):
            seen += self._read(1)

    def _send(self, stream: int, kind: int, payload: bytes = b"") -> None:
        self._socket.sendall(HEADER.pack(len(payload), stream, 0, kind) + payload + b"\0")

    def _receive(self) -> tuple[int, bytes]:
        length, _, _, kind = HEADER.unpack(self._read(HEADER.size))
        return kind, self._read(length + 1)[:-1]

    def _read(self, size: int) -> bytes:
        if len(data := self._reader.read(size)) < size:
            raise EOFError("the baseline's guest has closed its link")
        return data
