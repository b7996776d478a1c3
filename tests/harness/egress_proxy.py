"""hutch-egress by itself: the test plays hutchd, the guest and the upstream."""

import json
import os
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Queue

from .api import Json
from .paths import BUILD
from .wait import WAIT_TIMEOUT

HOST = "api.test"
VALUE = "sk-live/4f9a+0123456789"
PLACEHOLDER = "hutch-secret-api"
SECRET: Json = {"headers": {"Authorization": f"Bearer {VALUE}"}, "hidden": {VALUE: PLACEHOLDER}}
DEFAULT_SPEC: Json = {"host": HOST, "checks_name": True, "dials": True}
HTTP = ("h2", "http/1.1")


def _pair(kind: int) -> tuple[socket.socket, socket.socket]:
    own, other = socket.socketpair(type=kind)
    own.settimeout(WAIT_TIMEOUT)
    return own, other


def _without_delay(end: socket.socket) -> socket.socket:
    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return end


def _send_sockets(channel: socket.socket, message: Json, sockets: list[socket.socket]) -> None:
    socket.send_fds(channel, [json.dumps(message).encode()], [end.fileno() for end in sockets])
    for end in sockets:
        end.close()


def _respond(
    channel: socket.socket, answer: Callable[[Json], Json], dial: Callable[[], socket.socket]
) -> None:
    channel.settimeout(None)
    with channel, suppress(OSError):
        while text := channel.recv(1 << 18):
            if (question := json.loads(text)).get("dial"):
                _send_sockets(channel, {}, [dial()])
            else:
                _send_sockets(channel, answer(question), [])


def _hand_over(
    control: socket.socket,
    spec: Json,
    guest: socket.socket,
    answer: Callable[[Json], Json],
    dial: Callable[[], socket.socket],
) -> socket.socket:
    """Returns the socket for reports."""
    (reports, reporting), (questions, asking) = (_pair(socket.SOCK_SEQPACKET) for _ in range(2))
    _send_sockets(control, spec, [guest, dial(), reporting, asking])
    threading.Thread(target=_respond, args=(questions, answer, dial), daemon=True).start()
    return reports


class ProxyConnection:
    """`answer` is what hutchd says to each of the `questions`. `upstream` is the first socket that
    hutch-egress was given, and `next_upstream` waits for each that it asks for later."""

    def __init__(self, control: socket.socket, spec: Json) -> None:
        self.questions: list[Json] = []
        self.answer: Json = SECRET
        self._dialled: Queue[socket.socket] = Queue()
        self._ends = ExitStack()
        self.guest, other = _pair(socket.SOCK_STREAM)
        self.reports = _hand_over(control, spec, other, self._answer, self._dial)
        self.upstream = self.next_upstream()

    def _answer(self, question: Json) -> Json:
        self.questions.append(question)
        return self.answer

    def _dial(self) -> socket.socket:
        own, other = _pair(socket.SOCK_STREAM)
        self._dialled.put(self._ends.enter_context(own))
        return other

    def next_upstream(self) -> socket.socket:
        return self._dialled.get(timeout=WAIT_TIMEOUT)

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
        self._ends.close()


class Front:
    """A port on loopback, whose connections go through hutch-egress to the server at another."""

    def __init__(self, control: socket.socket, server_port: int, spec: Json) -> None:
        self.questions: list[Json] = []
        self.faults: list[Json] = []
        self.answer: Callable[[Json], Json] = lambda _: {}
        self.dials = 0
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        spec = {"port": self.port, **spec}
        threading.Thread(target=self._accept, args=(control, spec), daemon=True).start()

    def _answer(self, question: Json) -> Json:
        self.questions.append(question)
        return self.answer(question)

    def _dial(self) -> socket.socket:
        self.dials += 1
        return _without_delay(socket.create_connection(("127.0.0.1", self._server_port)))

    def _accept(self, control: socket.socket, spec: Json) -> None:
        with suppress(OSError):
            while True:
                guest = _without_delay(self._listener.accept()[0])
                reports = _hand_over(control, spec, guest, self._answer, self._dial)
                threading.Thread(target=self._collect, args=(reports,), daemon=True).start()

    def _collect(self, reports: socket.socket) -> None:
        reports.settimeout(None)
        with reports:
            while text := reports.recv(4096):
                if "detail" in (report := json.loads(text)):
                    self.faults.append(report)

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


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

    def file(self, name: str) -> Path:
        """A role's certificate, or with `.key` its key. The guest is shown `own`."""
        return self._directory / name

    @property
    def identity(self) -> Json:
        """The part of a spec that lets it end TLS."""
        return {
            "certificate": self.file("own").read_text(),
            "key": self.file("own.key").read_text(),
        }

    def open(self, **spec: Json) -> ProxyConnection:
        connection = ProxyConnection(self._control, {**DEFAULT_SPEC, "port": 443, **spec})
        self._cleanup.callback(connection.close)
        return connection

    def front(self, server_port: int, **spec: Json) -> Front:
        front = Front(self._control, server_port, {**DEFAULT_SPEC, **self.identity, **spec})
        self._cleanup.callback(front.close)
        return front

    def open_in_clear(self) -> ProxyConnection:
        return self.open(asks=True, port=80)

    def open_with_identity(self) -> ProxyConnection:
        return self.open(asks=True, tls_only=True, **self.identity)

    def client(self, trusts: str = "own", offers: Sequence[str] = HTTP) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.file(trusts))
        context.set_alpn_protocols(offers)
        return context

    def server(self, role: str = "real", speaks: Sequence[str] = ()) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.file(role), self.file(f"{role}.key"))
        if speaks:
            context.set_alpn_protocols(speaks)
        return context

    def open_secured(self, upstream: str = "real") -> ProxyConnection:
        connection = self.open_with_identity()
        shake_hands(connection, self.client(), self.server(upstream))
        return connection


def shake_hands(
    connection: ProxyConnection, client: ssl.SSLContext, server: ssl.SSLContext
) -> None:
    with ThreadPoolExecutor(1) as pool:
        upstream = pool.submit(server.wrap_socket, connection.upstream, server_side=True)
        connection.guest = client.wrap_socket(connection.guest, server_hostname=HOST)
        connection.upstream = upstream.result()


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
