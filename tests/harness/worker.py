"""A deployed worker, and a visitor of its URL."""

import json
from dataclasses import dataclass

from .api import Api, Json
from .isolate import Program, members
from .preview import Preview
from .wait import wait_until


@dataclass(frozen=True)
class Worker:
    api: Api
    name: str

    @property
    def route(self) -> str:
        return f"/workers/{self.name}"

    def deploy(self, program: Program, **options: Json) -> Preview:
        return Preview(self.api.put(self.route, {**members(program), **options})["url"])

    def roll_back(self, **options: Json) -> Json:
        return self.api.post(f"{self.route}/rollback", options)

    def inspect(self) -> Json:
        return self.api.get(self.route)

    def isolates(self) -> list[Json]:
        return list(self.inspect()["isolates"])

    def log(self, **query: Json) -> list[Json]:
        lines = self.api.download(f"{self.route}/logs", **query).splitlines()
        return [json.loads(line) for line in lines]

    def wait_for_entry(self, words: str) -> Json:
        return wait_until(
            lambda: next((entry for entry in self.log() if words in entry["text"]), None),
            f"the log has {words!r}",
        )

    def wait_for_requests(self, count: int) -> None:
        wait_until(
            lambda: sum(each["requests"] for each in self.isolates()) == count,
            f"{count} requests are under way",
        )

    def wait_for_isolates(self, count: int) -> None:
        wait_until(lambda: len(self.isolates()) == count, f"it has {count} isolates")
