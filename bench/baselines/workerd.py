"""A bare workerd, with no jail and no hutch. It is started blank, and imports its code when the
first request comes. Only the benchmarks' own code runs in it."""

import json
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.paths import CACHE

from ..client import Client, set_timeouts

WORKERD = CACHE / "templates/isolate/workerd"

CONFIG = """
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [(name = "loader.js", esModule = embed "loader.js")],
      compatibilityDate = "2026-12-01",
      moduleFallback = "unix:{modules}")),
    (name = "internet", network = (allow = []))],
  sockets = [(name = "in", http = (), service = "main")]);
"""
LOADER = """
let main;
export default {
  async fetch(request) {
    if (!main && request.method === "OPTIONS") return (await import("./warm.js")).default.fetch();
    main ??= (await import("./main.js")).default;
    return main.fetch(request);
  },
};
"""
WARM_UP = b"OPTIONS / HTTP/1.1\r\nHost: workerd\r\n\r\n"
VISIT = b"GET / HTTP/1.1\r\nHost: workerd\r\n\r\n"


def handler(expression: str) -> str:
    return f"export default {{ fetch: () => new Response(String({expression})) }}"


class Workerd:
    def __init__(self, pid: int, client: Client, modules: socket.socket) -> None:
        self.pid, self.client, self._modules = pid, client, modules

    def time_import(self, code: str, request: bytes = VISIT) -> float:
        """The seconds until the reply to a request that makes it import `code`."""
        body = json.dumps({"esModule": code}).encode()
        head = f"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
        module = head.encode() + body

        def give_module() -> None:
            with self._modules.accept()[0] as connection:
                while not connection.recv(1 << 16).endswith(b"}"):
                    pass
                connection.sendall(module)

        return self.client.time(request, meanwhile=give_module).seconds


@contextmanager
def started_workerd() -> Iterator[Workerd]:
    """It has imported one module already, as a process in hutch's pool has run one program."""
    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hutch-")))
        (directory / "config.capnp").write_text(CONFIG.format(modules=directory / "modules"))
        (directory / "loader.js").write_text(LOADER)
        modules = socket.create_server(str(directory / "modules"), family=socket.AF_UNIX)
        cleanup.enter_context(set_timeouts(modules))
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        options = ["--experimental", "--socket-fd", f"in={listener.fileno()}"]
        command = [str(WORKERD), "serve", str(directory / "config.capnp"), *options]
        process = cleanup.enter_context(subprocess.Popen(command, pass_fds=[listener.fileno()]))
        cleanup.callback(process.kill)

        client = cleanup.enter_context(Client(socket.create_connection(listener.getsockname())))
        workerd = Workerd(process.pid, client, modules)
        workerd.time_import(handler("0"), WARM_UP)
        yield workerd
