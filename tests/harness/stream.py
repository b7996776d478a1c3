"""The output stream of a command."""

import json
import struct
from http.client import HTTPResponse
from typing import Self

from .api import Json

MEDIA_TYPE = "application/vnd.hutch.stream"
HEADER = struct.Struct(">BI")
STDOUT, STDERR, EVENT = 1, 2, 3


class Stream:
    """Reads only when asked to, and keeps what it has read."""

    def __init__(self, response: HTTPResponse) -> None:
        self._response = response
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.events: list[Json] = []
        self._read_record()
        self.pid: int = self.events[0].get("pid", 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._response.close()

    def read_until(self, text: bytes) -> None:
        start = 0
        while self.stdout.find(text, start) < 0:
            start = max(0, len(self.stdout) - len(text))
            if not self._read_record():
                raise EOFError(f"no {text!r} in {self.stdout[-200:]!r}, then {self.events[-1]}")

    def finish(self) -> Json:
        """Reads to the end, and returns the last event."""
        with self:
            while self._read_record():
                pass
        return self.events[-1]

    def _read_record(self) -> bool:
        if not (header := self._response.read(HEADER.size)):
            return False
        kind, length = HEADER.unpack(header)
        data = self._response.read(length)
        if kind == EVENT:
            self.events.append(json.loads(data))
        else:
            {STDOUT: self.stdout, STDERR: self.stderr}[kind].extend(data)
        return True
