"""One caller, who waits when it is told to and removes what it has made."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from harness import Api, ApiError, Json, Sandbox

from .tally import Tally

T = TypeVar("T")

LIFETIME_MS = 3_600_000


class Stopped(Exception):
    """The time ran out while the client was waiting for room."""


@dataclass(frozen=True)
class Client:
    api: Api
    tally: Tally
    stop: threading.Event
    # Held while a client that has a sandbox waits for a second. If all did, they would deadlock.
    fork_lock: threading.Lock
    generator: random.Random = field(default_factory=random.Random)

    def retry_until_admitted(self, name: str, request: Callable[[], T]) -> T:
        """Repeats a request that needs room until it is admitted."""
        while True:
            began = time.monotonic()
            try:
                answer = request()
            except ApiError as error:
                if error.code != "host_full":
                    raise
                wait = self.tally.refuse(name, error, time.monotonic() - began)
                if self.stop.wait(wait * self.generator.uniform(1, 1.2)):
                    raise Stopped from None
            else:
                self.tally.admit(name)
                return answer

    @contextmanager
    def owning(self, route: str) -> Iterator[None]:
        try:
            yield
        finally:
            self.api.delete(route)

    @contextmanager
    def sandbox(self, **options: Json) -> Iterator[Sandbox]:
        is_copy = "from" in options
        body = {"timeout_ms": LIFETIME_MS, **({} if is_copy else {"template": "tiny"}), **options}
        name = "create from a snapshot" if is_copy else "create"
        answer = self.retry_until_admitted(name, lambda: self.api.post("/sandboxes", body))
        sandbox = Sandbox(self.api, answer["id"])
        with self.owning(sandbox.route):
            yield sandbox

    def token(self) -> str:
        return self.generator.randbytes(8).hex()
