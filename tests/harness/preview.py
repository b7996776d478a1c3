"""A visitor of a preview URL. Whatever the URL's host, it connects to loopback."""

import socket
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from urllib.parse import parse_qs, urlsplit

from .api import TIMEOUT, Json
from .sandbox import Sandbox

Body = bytes | Iterable[bytes] | None

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "a" * 22 + "==",
    "Sec-WebSocket-Version": "13",
}


@dataclass(frozen=True)
class Preview:
    url: str
    tls: ssl.SSLContext | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def token(self) -> str:
        return parse_qs(urlsplit(self.url).query).get("hutch_token", [""])[0]

    @property
    def bare(self) -> "Preview":
        """The same without its token."""
        return Preview(self.url.partition("?")[0], self.tls)

    def connect(self) -> socket.socket:
        address = urlsplit(self.url)
        connection = socket.create_connection(("127.0.0.1", address.port), TIMEOUT)
        if self.tls:
            return self.tls.wrap_socket(connection, server_hostname=address.hostname)
        return connection

    def send(
        self, method: str, target: str, body: Body = None, headers: Mapping[str, str] | None = None
    ) -> HTTPConnection:
        connection = HTTPConnection(self.host)
        connection.sock = self.connect()
        token = {"Hutch-Preview-Token": self.token} if self.token else {}
        connection.request(method, target, body, {**token, **(headers or {})})
        return connection

    def open(
        self,
        target: str = "/",
        headers: Mapping[str, str] | None = None,
        body: Body = None,
        method: str | None = None,
    ) -> HTTPResponse:
        """Returns the unread response, of any status."""
        connection = self.send(method or ("POST" if body else "GET"), target, body, headers)
        with connection.sock:
            return connection.getresponse()

    def fetch(self, *args: Json, **options: Json) -> tuple[int, bytes]:
        with self.open(*args, **options) as response:
            return response.status, response.read()

    def websocket(self, target: str = "/") -> socket.socket:
        """The connection after its handshake."""
        connection: socket.socket = self.send("GET", target, None, UPGRADE).sock
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
            head += byte
        assert head.startswith(b"HTTP/1.1 101 "), head
        return connection


def expose(sandbox: Sandbox, port: int, **options: Json) -> Preview:
    return Preview(sandbox.api.put(f"{sandbox.route}/ports/{port}", options)["url"])


def receive_all(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))
