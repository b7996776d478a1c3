"""A web server, and a way to deploy workers, for the tests of isolates' and workers' requests."""

import base64
import hashlib
import json
import queue
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message

from .api import Json
from .daemon import Daemon
from .network import Handler
from .paths import TOP
from .sandbox import Sandbox


@dataclass(frozen=True)
class Seen:
    path: str
    headers: Message
    client_port: int


class Site(Handler):
    """The first part of a path chooses the method `at_NAME`. The default describes the request."""

    seen: list[Seen]
    hang_ups: "queue.Queue[str]" = queue.Queue()

    def pieces(self) -> Iterator[bytes]:
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        else:
            yield self.rfile.read(int(self.headers["Content-Length"] or 0))

    def head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def describe(self) -> None:
        body = b"".join(self.pieces()).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.reply(json.dumps({"path": self.path, "headers": headers, "body": body}).encode())

    def at_echo(self) -> None:
        """Sends each piece of the body back as it comes."""
        self.head(200, {"Transfer-Encoding": "chunked"})
        for piece in self.pieces():
            self.chunk(piece)
        self.chunk(b"")

    def at_hold(self) -> None:
        """Sends one piece, and then waits for the client to hang up."""
        self.head(200, {"Transfer-Encoding": "chunked"})
        self.chunk(b"first\n")
        try:
            self.rfile.read(1)
        finally:
            self.close_connection = True
            self.hang_ups.put(self.path)

    def at_broken(self) -> None:
        self.head(200, {"Content-Length": "100"})
        self.wfile.write(b"short")
        self.close_connection = True

    def at_silent(self) -> None:
        self.close_connection = True

    def at_unframed(self) -> None:
        self.head(200, {"Connection": "close"})
        self.wfile.write(b"to the end")

    def at_forged(self) -> None:
        self.head(502, {"Hutch-Error": "forged", "Content-Length": "0"})

    def at_redirect(self) -> None:
        self.head(302, {"Location": self.path.partition("?")[2], "Content-Length": "0"})

    def at_early(self) -> None:
        self.head(413, {"Connection": "close", "Content-Length": "0"})

    def at_websocket(self) -> None:
        """Answers short frames in capitals."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
        self.head(101, {**upgrade, "Sec-WebSocket-Accept": accept})
        self.close_connection = True
        while start := self.rfile.read(6):
            masked = self.rfile.read(start[1] & 0x7F)
            text = bytes(byte ^ start[2 + i % 4] for i, byte in enumerate(masked))
            self.wfile.write(bytes([start[0], len(text)]) + text.upper())

    def do_GET(self) -> None:
        self.seen.append(Seen(self.path, self.headers, self.client_address[1]))
        getattr(self, "at_" + re.split("[/?]", self.path)[1], self.describe)()

    def do_POST(self) -> None:
        self.do_GET()


def site(seen: list[Seen]) -> type[Site]:
    """A handler that adds each request to `seen`."""
    return type("Site", (Site,), {"seen": seen})


def deploy(daemon: Daemon, name: str, code: str, *options: str) -> None:
    """By the client, from the file NAME.js in the daemon's directory."""
    path = daemon.directory / f"{name}.js"
    path.write_text(code)
    daemon.cli.ok("worker", "deploy", *options, name, path)


def events(daemon: Daemon, sandbox: Sandbox, kind: str) -> list[Json]:
    """The details of the sandbox's events of that type."""
    lines = daemon.api.download("/events", sandbox=sandbox.id, type=kind).splitlines()
    return [json.loads(line)["details"] for line in lines]


def example(name: str) -> str:
    """The worker in the manual whose first line names that file."""
    page = (TOP / "docs/outbound.md").read_text()
    return page.partition(f"```js\n// {name}\n")[2].partition("```")[0]
