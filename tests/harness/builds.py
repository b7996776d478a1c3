"""Builds, through the /v1 API."""

import json
from dataclasses import dataclass
from itertools import pairwise

from .images import tar


@dataclass
class Outcome:
    lines: list[dict]

    @property
    def error(self):
        return self.lines[-1].get("error")

    @property
    def version(self):
        assert not self.error, self.lines
        return self.lines[-1]["version"]

    @property
    def output(self):
        return [line["text"] for line in self.lines if line.get("type") == "output"]

    @property
    def cached(self):
        """The lines of the Dockerfile whose steps came from the cache."""
        steps = [line for line in self.lines if line.get("type") in ("step", "cached")]
        pairs = pairwise(steps)
        return [step["line"] for step, following in pairs if following["type"] == "cached"]


def upload(api, archive):
    return api.post("/archives", archive)["digest"]


def attempt(api, template, dockerfile=None, *context, **members):
    """Builds to the end. The `context` is entries for images.tar."""
    order = {"template": template, "dockerfile": dockerfile, **members}
    if context:
        order["context"] = upload(api, tar(*context))
    with api.open("POST", "/builds", order) as response:
        return Outcome([json.loads(line) for line in response])


def build(api, template, dockerfile=None, *context, **members):
    """The same for a build that must succeed."""
    outcome = attempt(api, template, dockerfile, *context, **members)
    assert outcome.version
    return outcome
