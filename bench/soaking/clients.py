"""Clients that run scenarios at the same time."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from harness import Api

from . import scenarios
from .client import Client, Stopped
from .scenarios import WEIGHTS, Scenario
from .tally import Tally

# For the scenarios that are under way when the time is up.
WIND_DOWN_SECONDS = 300


def run_scenario(scenario: Scenario, client: Client) -> None:
    try:
        scenario(client)
    except Stopped:
        return
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == scenarios.__file__]
        place = f"{Path(scenarios.__file__).name}:{lines[0]}"
        client.tally.fail(f"{scenario.__name__} ({place}): {type(error).__name__}: {error}")
        client.stop.wait(1)
    else:
        client.tally.finish(scenario.__name__)


def _run_until_stopped(client: Client) -> None:
    while not client.stop.is_set():
        (scenario,) = client.generator.choices(list(WEIGHTS), list(WEIGHTS.values()))
        run_scenario(scenario, client)


class ClientGroup:
    """Clients that work at the same time, each on a thread."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._stop, self._fork_lock = threading.Event(), threading.Lock()
        self._threads: list[threading.Thread] = []

    def add(self, api: Api, work: Callable[[Client], None]) -> None:
        client = Client(api, self._tally, self._stop, self._fork_lock)
        self._threads.append(threading.Thread(target=work, args=[client], daemon=True))
        self._threads[-1].start()

    def join(self) -> None:
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if stuck := sum(thread.is_alive() for thread in self._threads):
            self._tally.fail(f"{stuck} scenarios did not end within {WIND_DOWN_SECONDS} s")

    def close(self) -> None:
        """A scenario that has been admitted runs to its end."""
        self._stop.set()
        self.join()


def run_each_scenario(api: Api, tally: Tally) -> None:
    """So that whatever the daemon makes at first use is there."""
    with closing(ClientGroup(tally)) as group:
        for scenario in WEIGHTS:
            group.add(api, partial(run_scenario, scenario))
        group.join()


@contextmanager
def running_clients(apis: Sequence[Api], tally: Tally) -> Iterator[None]:
    """A client for each API runs scenarios until the block ends."""
    with closing(ClientGroup(tally)) as group:
        for api in apis:
            group.add(api, _run_until_stopped)
        yield
