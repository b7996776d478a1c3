"""The raw transport: the same machine, with bench/programs/wire.c in place of the agent."""

import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness.paths import BUILD

from .baseline import Baseline
from .machine import Boot

ORDER = struct.Struct("<II")


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._socket.recv(1)

    def time(self, sent: bytes, received: memoryview) -> float:
        """The seconds to send those bytes, and then to fill `received`."""
        message = ORDER.pack(len(sent), len(received)) + sent
        start = time.perf_counter()
        self._socket.sendall(message)
        # vsock refuses MSG_WAITALL for more than its buffer holds.
        while received:
            if not (length := self._socket.recv_into(received)):
                raise EOFError("the baseline's guest has stopped sending")
            received = received[length:]
        return time.perf_counter() - start

    def round_trip(self) -> float:
        return self.time(b"", memoryview(bytearray(1)))


@contextmanager
def open_wire(baseline: Baseline) -> Iterator[Wire]:
    model = baseline.model
    initramfs = baseline.scratch / "wire.cpio"
    command = ["cpio", "--quiet", "-o", "-H", "newc", "-O", str(initramfs)]
    subprocess.run(command, input=b"wire\n", cwd=BUILD / "bench", check=True)
    boot = Boot(initramfs, f"{model.kernel_arguments} rdinit=/wire -- {model.transport}")
    with baseline.prepared(model.snapshot, boot) as (machine, place):
        machine.start()
        machine.execute("cont")
        with baseline.dial(place) as connection:
            yield Wire(connection)
