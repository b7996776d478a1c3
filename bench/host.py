"""What processes cost the host."""

import ctypes
import os
import select
import time
from contextlib import suppress

from harness import process
from harness.wait import WAIT_TIMEOUT

_libc = ctypes.CDLL(None)


def cpu_seconds(pid: int) -> float:
    """By the scheduler's clock: counting ticks would miss work that is briefer than one."""
    clock = ctypes.c_int()
    if error := _libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def proportional_memory(pid: int) -> int:
    """A page that several processes map is divided among them."""
    return process.memory(pid, "Pss", "SwapPss", file="smaps_rollup")


def await_exit(pid: int) -> None:
    with suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb", buffering=0) as handle:
        watch = select.poll()
        watch.register(handle, select.POLLIN)
        if not watch.poll(WAIT_TIMEOUT * 1000):
            raise TimeoutError(f"process {pid} does not exit")
