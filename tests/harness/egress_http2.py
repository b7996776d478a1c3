"""One end of an HTTP/2 connection, driven frame by frame, which may break the protocol."""

import socket
from collections import deque
from collections.abc import Sequence
from typing import TypeVar

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, Event, StreamEnded

from .egress_proxy import HOST

E = TypeVar("E", bound=Event)
Fields = Sequence[tuple[str, str]]


def request_fields(path: str = "/", method: str = "GET", authority: str = HOST) -> Fields:
    return [(":method", method), (":scheme", "https"), (":authority", authority), (":path", path)]


class Http2End(H2Connection):
    def __init__(self, channel: socket.socket, *, is_client: bool) -> None:
        super().__init__(
            H2Configuration(
                client_side=is_client,
                header_encoding="utf-8",
                validate_outbound_headers=False,
                normalize_outbound_headers=False,
            )
        )
        self.channel = channel
        self._events: deque[Event] = deque()
        self.initiate_connection()
        self.flush()

    def flush(self) -> None:
        if data := self.data_to_send():
            self.channel.sendall(data)

    def request(self, fields: Fields = (), *, end: bool = True) -> int:
        stream = self.get_next_available_stream_id()
        self.send(stream, fields or request_fields(), end=end)
        return stream

    def send(self, stream: int, part: Fields | bytes, *, end: bool = False) -> None:
        if isinstance(part, bytes):
            self.send_data(stream, part, end_stream=end)
        else:
            self.send_headers(stream, part, end_stream=end)
        self.flush()

    def expect(self, *kinds: type[E]) -> E:
        """The next event of those kinds. Others are skipped."""
        while True:
            while not self._events:
                data = self.channel.recv(1 << 16)
                assert data, f"it ended before {kinds}"
                self._events.extend(self.receive_data(data))
            if isinstance(event := self._events.popleft(), kinds):
                return event
            self.flush()

    def read_body(self) -> bytes:
        """Up to the end of a stream."""
        pieces = []
        while isinstance(event := self.expect(DataReceived, StreamEnded), DataReceived):
            pieces.append(event.data)
            self.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            self.flush()
        return b"".join(pieces)
