"""What every group measures with: a daemon, the baselines, and a stopwatch."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness import Daemon, Sandbox, process, temporary_daemon, wait_until

from .baselines.guest import Guest
from .baselines.libvirt import Libvirt

QUIET_SECONDS = 0.3


@dataclass
class Rig:
    daemon: Daemon
    guest: Guest
    rounds: int
    initial_load: float

    @cached_property
    def libvirt(self) -> Libvirt:
        return Libvirt(self.guest)

    def conditions(self) -> dict[str, object]:
        status = self.daemon.api.get("/status")
        cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
        return {
            **{key: status[key] for key in ("version", "accelerator", "transport", "qemu_version")},
            "template": self.guest.template,
            "rounds": self.rounds,
            "cpu": next(line for line in cpu_lines if "model name" in line).partition(": ")[2],
            "cores": os.cpu_count(),
            "load": self.initial_load,
        }

    def create(self, **options: object) -> Sandbox:
        return self.daemon.create(template=self.guest.template, timeout_ms=3_600_000, **options)

    def clear(self) -> None:
        for sandbox in self.daemon.sandboxes():
            sandbox.remove()

    def settle(self) -> None:
        """Waits out the daemon's background work, so that no sample pays for the one before."""

        def quiet() -> bool:
            before = process.cpu_ticks(self.daemon.pid)
            time.sleep(QUIET_SECONDS)
            return process.cpu_ticks(self.daemon.pid) == before

        self.daemon.wait_for_pools()
        wait_until(quiet, "the daemon is idle")

    def time(self, *steps: Callable[[], object]) -> float:
        """The seconds that the steps take together, on a settled host."""
        self.settle()
        start = time.perf_counter()
        for step in steps:
            step()
        return time.perf_counter() - start


@contextmanager
def open_rig(template: str, rounds: int) -> Iterator[Rig]:
    load = os.getloadavg()[0]
    with temporary_daemon(listen="127.0.0.1:0", pool_size=None, pool_templates=template) as daemon:
        daemon.wait_for_pools()
        # The template's snapshot records how hutchd runs guests on this host.
        (manifest,) = daemon.state_dir.glob("snapshots/template-*/snapshot.json")
        host = json.loads(manifest.read_text())
        scratch = daemon.directory / "baseline"
        guest = Guest(template, host["accelerator"], host["cpu"]["tsc_khz"], scratch)
        yield Rig(daemon, guest, rounds, load)
