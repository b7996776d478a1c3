"""Downloads beside `hutch cp` and unread TLS, and what stalled connections cost the host."""

from collections.abc import Iterator
from socketserver import BaseRequestHandler

from harness import Daemon, Sandbox, process, wait_until
from harness.network import Handler, temporary_internet

from ..figure import MB, Figure, Series, Target
from ..rig import Rig

DATA = bytes(range(256)) * (64 * MB // 256)
CONNECTIONS = 200
FLOOD_PORT = 19

# Each connection gets its first byte, and is then left unread.
STALL = f"""
import socket, time
held = [socket.create_connection(("files.test", {FLOOD_PORT})) for _ in range({CONNECTIONS})]
assert all(connection.recv(1) for connection in held)
print("held", flush=True)
time.sleep(3600)
"""


class _File(Handler):
    def do_GET(self) -> None:
        self.reply(DATA)


class _Flood(BaseRequestHandler):
    def handle(self) -> None:
        while True:
            self.request.sendall(DATA)


def _download(rig: Rig, daemon: Daemon, sandbox: Sandbox) -> Figure:
    source = daemon.directory / "data"
    source.write_bytes(DATA)

    def copy() -> float:
        return rig.time(lambda: daemon.cli.ok("cp", source, f"{sandbox.id}:/tmp/data"))

    def download() -> float:
        """By curl's own clock, which leaves out its start."""
        return float(sandbox.run("curl -sSf -o /tmp/data -w %{time_total} http://files.test/"))

    copies: list[float] = []
    downloads: list[float] = []
    sandbox.run(["curl", "--version"])
    for _ in range(rig.rounds):
        for samples, transfer in ((copies, copy), (downloads, download)):
            samples.append(transfer())
            assert sandbox.stat("/tmp/data")["size"] == len(DATA)
            sandbox.run("rm /tmp/data && sync")
    return Figure(
        Series("downloading 64 MB", downloads),
        Series("hutch cp of the same", copies),
        "seconds",
        Target("within", 1.42),  # 70% of the rate
    )


def _read_tls(rig: Rig, sandbox: Sandbox) -> Figure:
    def download(host: str) -> float:
        """The guest does not trust the authority of the server that it reaches unread."""
        return float(sandbox.run(f"curl -sSfk -o /dev/null -w %{{time_total}} https://{host}/"))

    rounds = [(download("files.test"), download("unread.test")) for _ in range(rig.rounds)]
    return Figure(
        Series("downloading 64 MB by HTTPS", [read for read, _ in rounds]),
        Series("the same under `passthrough`", [unread for _, unread in rounds]),
        "seconds",
        Target("within", 1.42),
    )


def _memory(daemon: Daemon) -> int:
    """Of hutchd and hutch-egress."""
    helpers = daemon.helper_pids()
    return sum(process.private_memory(pid) for pid in (daemon.pid, *helpers))


def _stalled(daemon: Daemon, sandbox: Sandbox) -> Figure:
    def is_still() -> bool:
        ticks = process.cpu_ticks(daemon.pid)
        sandbox.run(["sleep", "1"])
        return process.cpu_ticks(daemon.pid) - ticks <= 5

    before = _memory(daemon)
    with sandbox.stream(["python3", "-c", STALL]) as output:
        output.read_until(b"held")
        wait_until(is_still, "every buffer is full")
        added = _memory(daemon) - before
    return Figure(
        Series(f"{CONNECTIONS} stalled downloads, on the host", [added]),
        Series("hutchd and hutch-egress before", [before]),
        "bytes",
        Target("under", 64 * MB),
    )


def measure(rig: Rig) -> Iterator[Figure]:
    with temporary_internet() as internet:
        internet.serve("files.test", 80, _File)
        internet.serve("files.test", FLOOD_PORT, _Flood)
        for host in ("files.test", "unread.test"):
            internet.serve(host, 443, _File, tls=True)
        daemon = internet.daemon(launcher=rig.launcher)
        rules = ["files.test", "passthrough unread.test"]
        sandbox = daemon.create(template="base", timeout_ms=3_600_000, network={"allow": rules})
        yield _download(rig, daemon, sandbox)
        yield _read_tls(rig, sandbox)
        yield _stalled(daemon, sandbox)
