"""What every group measures with: a daemon, the baselines, and a stopwatch."""

import os
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from harness import Daemon, Json, Sandbox, temporary_daemon, wait_until

from .baselines import Baseline, take_baseline
from .client import Client, request
from .host import await_exit, cpu_seconds

T = TypeVar("T")

LIFETIME_MS = 3_600_000
MAX_TURNS_PER_ROUND = 300

# Writing out a memory file has lulls, which only a long look sees through.
LONG_LOOK, SHORT_LOOK = 0.3, 0.02


@dataclass(frozen=True)
class Options:
    template: str
    rounds: int
    scale: int
    keep: Path | None


def settle(daemon: Daemon, look: float = LONG_LOOK) -> None:
    """Waits out the daemon's background work, so that no sample pays for the one before."""

    def quiet() -> bool:
        status = daemon.api.get("/status")
        if any(pool["ready"] < pool["size"] for pool in [*status["pools"], status["isolate_pool"]]):
            return False
        before = cpu_seconds(daemon.pid)
        time.sleep(look)
        return cpu_seconds(daemon.pid) - before < look * 0.05

    wait_until(quiet, "the pools are full and the daemon is idle")


def remove(sandbox: Sandbox) -> None:
    """Returns once its QEMU is gone too."""
    machine = sandbox.describe().get("machine")
    sandbox.remove()
    if machine:
        await_exit(machine["pid"])


def time_create(daemon: Daemon, client: Client, body: Mapping[str, object]) -> float:
    """The sandbox is then removed."""
    reply = client.time(request("POST", "/sandboxes", body))
    remove(daemon.sandbox(reply.json["id"]))
    return reply.seconds


def _settings(template: str, launcher: str) -> dict[str, object]:
    """hutchd's defaults, and a listener."""
    return {
        "launcher": launcher,
        "listen": "127.0.0.1:0",
        "pool_size": None,
        "pool_templates": template,
    }


class Rig:
    """The state directory lasts for the whole run, so each template boots once."""

    def __init__(self, daemon: Daemon, options: Options, launcher: str, load: float) -> None:
        self.daemon = daemon
        self.options = options
        self.template, self.rounds = options.template, options.rounds
        self.launcher = launcher
        self._usual_settings = dict(daemon.settings)
        self._baselines: dict[str, Baseline] = {}

        status = daemon.api.get("/status")
        cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
        self.conditions: dict[str, object] = {
            **{key: status[key] for key in ("version", "accelerator", "transport", "qemu_version")},
            "template": self.template,
            "rounds": self.rounds,
            "cpu": next(line for line in cpu_lines if "model name" in line).partition(": ")[2],
            "cores": os.cpu_count(),
            "load": load,
        }

    # The daemon

    def begin(self, launcher: str) -> None:
        """Gives a group a new daemon, whatever the one before has left."""
        self.launcher = launcher
        self.restart()

    def restart(self, **settings: object) -> None:
        """Removes every sandbox. Settings that are not named get their usual values."""
        try:
            self.daemon.close()
        except Exception:
            traceback.print_exc()
        usual = self._usual_settings | _settings(self.template, self.launcher)
        self.daemon.settings = usual | settings
        self.daemon.start()
        settle(self.daemon, SHORT_LOOK)

    def baseline(self, launcher: str | None = None) -> Baseline:
        """Call it first, since it may restart the daemon."""
        launcher = launcher or self.launcher
        if launcher not in self._baselines:
            if launcher != self.launcher:
                self.restart(launcher=launcher)
            sandbox = self.create()
            self._baselines[launcher] = take_baseline(self.daemon, sandbox, launcher)
            remove(sandbox)
            if launcher != self.launcher:
                self.restart()
        return self._baselines[launcher]

    @property
    def create_body(self) -> dict[str, object]:
        return {"template": self.template, "timeout_ms": LIFETIME_MS}

    def create(self, **options: object) -> Sandbox:
        return self.daemon.create(**self.create_body, **options)

    def clear(self) -> None:
        for sandbox in self.daemon.sandboxes():
            remove(sandbox)

    @contextmanager
    def merged(self, snapshot: Json) -> Iterator[Path]:
        """The directory of a new snapshot, once its memory is one file. It is then deleted."""
        directory = self.daemon.state_dir / "snapshots" / snapshot["id"]
        wait_until(lambda: not (directory / "memory.diff").exists(), "the memory is merged")
        yield directory
        self.daemon.api.delete(f"/snapshots/{snapshot['id']}")

    # The stopwatch

    def settle(self, look: float = LONG_LOOK) -> None:
        settle(self.daemon, look)

    def time(self, *steps: Callable[[], object]) -> float:
        """The seconds that the steps take together, on a settled host."""
        self.settle()
        start = time.perf_counter()
        for step in steps:
            step()
        return time.perf_counter() - start

    def interleave(self, *ways: Callable[[], T], seconds: float) -> list[list[T]]:
        """What each way returned, as they took turns for `seconds` a round.

        The host settles before each call. A first turn warms the caches, and is dropped.
        """

        def turn() -> list[T]:
            outcomes = []
            for way in ways:
                self.settle(SHORT_LOOK)
                outcomes.append(way())
            return outcomes

        turn()
        turns: list[list[T]] = []
        for done in range(1, self.rounds + 1):
            deadline = time.monotonic() + seconds
            turns.append(turn())
            while time.monotonic() < deadline and len(turns) < done * MAX_TURNS_PER_ROUND:
                turns.append(turn())
        return [list(outcomes) for outcomes in zip(*turns, strict=True)]


@contextmanager
def open_rig(options: Options, launcher: str) -> Iterator[Rig]:
    load = os.getloadavg()[0]
    with temporary_daemon(start=True, **_settings(options.template, launcher)) as daemon:
        rig = Rig(daemon, options, launcher, load)
        # Its template boots now, and a misspelt one fails here.
        remove(rig.create())
        yield rig
