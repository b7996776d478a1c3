"""A cell of code in a sandbox's interpreter."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .api import Json
from .sandbox import Sandbox


@contextmanager
def cell_events(sandbox: Sandbox, code: str, **options: Json) -> Iterator[Iterator[Json]]:
    """The events as they come. Leaving the block closes the connection."""
    with sandbox.api.open("POST", f"{sandbox.route}/code", {"code": code, **options}) as response:
        yield map(json.loads, response)


@dataclass(frozen=True)
class Cell:
    """One that has run to its end."""

    events: list[Json]

    @classmethod
    def run(cls, sandbox: Sandbox, code: str, **options: Json) -> "Cell":
        with cell_events(sandbox, code, **options) as events:
            return cls(list(events))

    def all(self, kind: str) -> list[Json]:
        return [event for event in self.events if event.get("type") == kind]

    def output(self, name: str = "stdout") -> str:
        return "".join(event["text"] for event in self.all(name))

    @property
    def outcome(self) -> str:
        assert self.all("done"), self.events
        return str(self.events[-1]["outcome"])

    @property
    def exception(self) -> Json:
        (exception,) = self.all("exception")
        return exception

    @property
    def text(self) -> str:
        """The last value of a cell that must succeed, or else its stripped output."""
        assert self.outcome == "ok", self.events
        values = [result["text"] for result in self.all("result") if result["main"]]
        return str(values[0]) if values else self.output().strip()
