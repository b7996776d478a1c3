"""hutch-egress by itself: the test plays hutchd, the guest and the upstream."""

import json
import os
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from .api import Json
from .paths import BUILD
from .wait import WAIT_TIMEOUT

HOST = "api.test"
VALUE = "sk-live/4f9a+0123456789"
PLACEHOLDER = "hutch-secret-api"


def _pair(kind: int) -> tuple[socket.socket, socket.socket]:
    own, other = socket.socketpair(type=kind)
    own.settimeout(WAIT_TIMEOUT)
    return own, other


class ProxyConnection:
    """`answer` is what hutchd says to each of the `questions`."""

    def __init__(self, control: socket.socket, spec: Json, has_secrets: bool) -> None:
        self.questions: list[Json] = []
        self.answer: Json = {
            "headers": {"Authorization": f"Bearer {VALUE}"},
            "hidden": {VALUE: PLACEHOLDER},
        }
        kinds = [socket.SOCK_STREAM] * 2 + [socket.SOCK_SEQPACKET] * (1 + has_secrets)
        own, sent = zip(*map(_pair, kinds), strict=True)
        socket.send_fds(control, [json.dumps(spec).encode()], [end.fileno() for end in sent])
        for end in sent:
            end.close()
        self.guest, self.upstream, self.reports = own[:3]
        if has_secrets:
            threading.Thread(target=self._answer, args=own[3:], daemon=True).start()

    def _answer(self, channel: socket.socket) -> None:
        with channel, suppress(OSError):
            while question := channel.recv(1 << 17):
                self.questions.append(json.loads(question))
                channel.send(json.dumps(self.answer).encode())

    def await_report(self, *states: str) -> Json:
        while (report := json.loads(self.reports.recv(4096)))["is"] not in states:
            pass
        return report

    def await_end(self) -> Json:
        """The fault, or else the note that it has closed."""
        return self.await_report("broken", "refused", "closed")

    def close(self) -> None:
        for end in (self.reports, self.guest, self.upstream):
            end.close()


class EgressProxy:
    """It trusts the certificates for HOST and for other.test, and no `stranger`."""

    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self._directory, self._cleanup = directory, cleanup
        names = {"real": HOST, "other": "other.test", "stranger": HOST, "own": HOST}
        texts = {role: self._certify(role, name) for role, name in names.items()}
        (directory / "trusted").write_text(texts["real"] + texts["other"])

        self._control, other = _pair(socket.SOCK_SEQPACKET)
        with other:
            command = [BUILD / "hutch-egress", "65534", directory / "trusted"]
            self.pid = cleanup.enter_context(subprocess.Popen(command, stdin=other)).pid
        cleanup.enter_context(self._control)
        assert self._control.recv(4096) == b"{}"

    def _certify(self, role: str, name: str) -> str:
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={role} -addext subjectAltName=DNS:{name} -out {role} -keyout {role}.key"
        )
        subprocess.run(command.split(), cwd=self._directory, check=True, capture_output=True)
        return (self._directory / role).read_text()

    @property
    def thread_count(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/task"))

    def open(self, *, has_secrets: bool = False, **spec: Json) -> ProxyConnection:
        spec = {"host": HOST, "port": 443, "checks_name": True, **spec}
        connection = ProxyConnection(self._control, spec, has_secrets)
        self._cleanup.callback(connection.close)
        return connection

    def open_in_clear(self) -> ProxyConnection:
        return self.open(has_secrets=True, cleartext=True, port=80)

    def open_with_identity(self) -> ProxyConnection:
        certificate, key = ((self._directory / name).read_text() for name in ("own", "own.key"))
        return self.open(has_secrets=True, certificate=certificate, key=key)

    def client(self, trusts: str = "own") -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._directory / trusts)
        context.set_alpn_protocols(["h2", "http/1.1"])
        return context

    def server(self, role: str = "real") -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._directory / role, self._directory / f"{role}.key")
        return context

    def open_secured(self, upstream: str = "real") -> ProxyConnection:
        """With both handshakes made, as far as hutch-egress goes along."""
        connection = self.open_with_identity()
        connection.guest = self.client().wrap_socket(connection.guest, server_hostname=HOST)
        connection.upstream = self.server(upstream).wrap_socket(
            connection.upstream, server_side=True, do_handshake_on_connect=False
        )
        if upstream == "real":
            connection.upstream.do_handshake()
        return connection


def read_until(channel: socket.socket, end: bytes) -> bytes:
    data = b""
    while not data.endswith(end):
        byte = channel.recv(1)
        assert byte, f"it ended after {data!r}"
        data += byte
    return data


def read_rest(channel: socket.socket) -> bytes:
    pieces = []
    with suppress(ConnectionResetError):
        while piece := channel.recv(1 << 16):
            pieces.append(piece)
    return b"".join(pieces)
