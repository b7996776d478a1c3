"""All the clients at work."""

import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from harness import Api

from . import stories
from .client import Client, Stopped
from .stories import WEIGHTS, Story
from .tally import Tally

# For the stories that are under way when the time is up.
WIND_DOWN_SECONDS = 300


def tell(story: Story, client: Client) -> None:
    try:
        story(client)
    except Stopped:
        return
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == stories.__file__]
        place = f"{Path(stories.__file__).name}:{lines[0]}"
        client.tally.fail(f"{story.__name__} ({place}): {type(error).__name__}: {error}")
        client.stop.wait(1)
    else:
        client.tally.finish(story.__name__)


def _keep_telling(client: Client) -> None:
    while not client.stop.is_set():
        (story,) = client.dice.choices(list(WEIGHTS), list(WEIGHTS.values()))
        tell(story, client)


class Crowd:
    """Clients that work at the same time, each on a thread."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._stop, self._greed = threading.Event(), threading.Lock()
        self._threads: list[threading.Thread] = []

    def add(self, api: Api, work: Callable[[Client], None]) -> None:
        client = Client(api, self._tally, self._stop, self._greed)
        self._threads.append(threading.Thread(target=work, args=[client], daemon=True))
        self._threads[-1].start()

    def join(self) -> None:
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if stuck := sum(thread.is_alive() for thread in self._threads):
            self._tally.fail(f"{stuck} stories did not end within {WIND_DOWN_SECONDS} s")

    def close(self) -> None:
        """A story that has its room is told to the end."""
        self._stop.set()
        self.join()


def tell_each_story(api: Api, tally: Tally) -> None:
    """So that whatever the daemon makes at first use is there."""
    with closing(Crowd(tally)) as crowd:
        for story in WEIGHTS:
            crowd.add(api, partial(tell, story))
        crowd.join()


@contextmanager
def at_work(apis: Sequence[Api], tally: Tally) -> Iterator[None]:
    """A client for each API tells stories until the block ends."""
    with closing(Crowd(tally)) as crowd:
        for api in apis:
            crowd.add(api, _keep_telling)
        yield
