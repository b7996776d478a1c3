"""A small internet for a hutchd, in two network namespaces with no route out.

    hutchd at HOST_ADDRESS  <-- veth -->  a DNS server, and servers at PUBLIC or PRIVATE addresses

The servers are threads of this process. Only their sockets are in the namespace.
"""

import ctypes
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from .daemon import Daemon

HOST_ADDRESS, ROUTER_ADDRESS = "198.51.100.1", "198.51.100.2"
PUBLIC, PRIVATE = "203.0.113", "10.9.8"

CLONE_NEWNET = 0x40000000
SYSTEM_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"

_libc = ctypes.CDLL(None, use_errno=True)


def _check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def _returning() -> Iterator[None]:
    with open("/proc/thread-self/ns/net", "rb") as home:
        try:
            yield
        finally:
            _check(_libc.setns(home.fileno(), CLONE_NEWNET))


class Namespace:
    def __init__(self, cleanup: ExitStack) -> None:
        with _returning():
            _check(_libc.unshare(CLONE_NEWNET))
            self._fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        cleanup.callback(os.close, self._fd)
        self.path = f"/proc/{os.getpid()}/fd/{self._fd}"
        self.ip("link set lo up")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets, threads and processes that this thread makes meanwhile belong to it."""
        with _returning():
            _check(_libc.setns(self._fd, CLONE_NEWNET))
            yield

    def ip(self, *commands: str) -> None:
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands).encode(), check=True)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 512
    tls: ssl.SSLContext | None = None

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(ConnectionError, ssl.SSLError):
            if self.tls is None:
                super().finish_request(request, client_address)
                return
            with self.tls.wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, client_address)


class Handler(BaseHTTPRequestHandler):
    """A base for the tests' web servers."""

    protocol_version = "HTTP/1.1"

    def reply(self, body: bytes, status: int = 200, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


class Internet:
    """`records` gives each name's addresses, and `lookups` lists the names that were asked for."""

    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self.directory = directory
        self.records: dict[str, list[str]] = {}
        self.lookups: list[str] = []
        self.host, self.outside = Namespace(cleanup), Namespace(cleanup)
        self._cleanup = cleanup
        self._addresses_given = 0
        self._wire()
        self.authority = self._make_certificate("authority", "-subj", "/CN=Test authority")
        with self.outside.entered():
            self._run(socketserver.UDPServer((ROUTER_ADDRESS, 53), self._answer_query))

    def _wire(self) -> None:
        self.host.ip(
            f"link add wire type veth peer name wire netns {self.outside.path}",
            f"address add {HOST_ADDRESS}/24 dev wire",
            "link set wire up",
            *(f"route add {prefix}.0/24 via {ROUTER_ADDRESS}" for prefix in (PUBLIC, PRIVATE)),
        )
        self.outside.ip(
            f"address add {ROUTER_ADDRESS}/24 dev wire",
            "link set wire up",
            *(f"route add local {prefix}.0/24 dev lo" for prefix in (PUBLIC, PRIVATE)),
        )

    def _run(self, server: socketserver.BaseServer) -> None:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._cleanup.callback(server.server_close)
        self._cleanup.callback(server.shutdown)

    def _answer_query(self, request: Any, client: Any, _server: object) -> Any:
        query, channel = request
        labels, end = [], 12
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode())
            end += 1 + length
        name = ".".join(labels).lower()
        self.lookups.append(name)
        addresses = self.records.get(name, []) if query[end + 1 : end + 3] == b"\0\1" else []
        flags = 0x8180 if name in self.records else 0x8183
        reply = query[:2] + struct.pack(">5H", flags, 1, len(addresses), 0, 0) + query[12 : end + 5]
        for address in addresses:
            reply += struct.pack(">3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
        channel.sendto(reply, client)

    def _make_certificate(self, name: str, *options: str | Path) -> Path:
        certificate = self.directory / f"{name}.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        files: list[str | Path] = ["-out", certificate, "-keyout", certificate.with_suffix(".key")]
        subprocess.run([*command.split(), *files, *options], check=True, capture_output=True)
        return certificate

    def certificate(self, *names: str) -> tuple[Path, Path]:
        """A certificate that `authority` has signed, and its key."""
        certificate = self._make_certificate(
            names[0],
            *("-subj", f"/CN={names[0]}"),
            *("-CA", self.authority, "-CAkey", self.authority.with_suffix(".key")),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)),
        )
        return certificate, certificate.with_suffix(".key")

    def address_of(self, name: str, prefix: str = PUBLIC) -> str:
        """Gives the name an address of its own, unless it has one."""
        if name not in self.records:
            self._addresses_given += 1
            self.records[name] = [f"{prefix}.{self._addresses_given}"]
        return self.records[name][0]

    def serve(self, name: str, port: int, handler: Callable[..., Any], *, tls: bool = False) -> str:
        """Runs a socketserver handler, such as a `Handler`. Returns the name's address."""
        with self.outside.entered():
            server = _Server((self.address_of(name), port), handler)
        if tls:
            server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.tls.load_cert_chain(*self.certificate(name))
        self._run(server)
        return self.address_of(name)

    def serve_self_signed(self, name: str, handler: Callable[..., Any]) -> None:
        """The same over HTTPS, with a certificate that no daemon trusts."""
        with self.outside.entered():
            server = _Server((self.address_of(name), 443), handler)
        names = ("-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}")
        certificate = self._make_certificate(name, *names)
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self._run(server)

    def serve_on_host(self, port: int, handler: Callable[..., Any]) -> None:
        """The same on the loopback of the daemon's namespace."""
        with self.host.entered():
            self._run(_Server(("127.0.0.1", port), handler))

    def daemon(self, *, start: bool = True, **settings: Any) -> Daemon:
        """A hutchd that uses this DNS and trusts `authority`. Its `listen` address can be
        reached within `host.entered()`."""
        directory = tempfile.TemporaryDirectory(prefix="hutch-", dir="/var/tmp")
        daemon = _ConnectedDaemon(self, Path(self._cleanup.enter_context(directory)), **settings)
        self._cleanup.callback(daemon.close)
        if start:
            daemon.start()
        return daemon


class _ConnectedDaemon(Daemon):
    def __init__(self, internet: Internet, directory: Path, **settings: Any) -> None:
        super().__init__(directory, **settings)
        self._internet = internet

    def start(self, wrapper: Sequence[str] = ()) -> None:
        resolver = self.directory / "resolv.conf"
        resolver.write_text(f"nameserver {ROUTER_ADDRESS}\nsearch .\n")
        script = (
            f"mount --bind {resolver} /etc/resolv.conf && "
            f'mount --bind {self._internet.authority} {SYSTEM_AUTHORITIES} && exec "$@"'
        )
        with self._internet.host.entered():
            super().start(["unshare", "--mount", "sh", "-c", script, "sh", *wrapper])


@contextmanager
def temporary_internet() -> Iterator[Internet]:
    with ExitStack() as cleanup:
        directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hutch-internet-"))
        yield Internet(Path(directory), cleanup)
