"""Compares two builds, which take turns at each group.

Each is measured by the benchmarks of its own checkout, because a baseline depends on how that
build starts QEMU. Figures are matched by their group, launcher and name.
"""

import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import Json

from .figure import Unit
from .report import aligned, quantity

TOLERANCE = 0.05
HEADINGS = ["launcher", "measurement", "before", "after", "change", "by turn", "baseline", ""]


class Key(NamedTuple):
    group: str
    launcher: str
    name: str
    unit: Unit


@dataclass
class Build:
    """What one checkout has measured: each figure's samples, as one list for each turn."""

    checkout: Path
    measured: dict[Key, list[list[float]]] = field(default_factory=lambda: defaultdict(list))
    baseline: dict[Key, list[list[float]]] = field(default_factory=lambda: defaultdict(list))
    failures: list[str] = field(default_factory=list)

    def take_turn(self, group: str, options: Sequence[str]) -> None:
        print(f"== {self.checkout}", file=sys.stderr)
        env = os.environ | {
            "PYTHONPATH": f"{self.checkout}:{self.checkout}/tests",
            "HUTCH_BUILD_DIR": f"{self.checkout}/build",
        }
        command = [sys.executable, "-B", "-P", "-m", "bench", "--json", "--rounds", "1"]
        run = subprocess.run([*command, *options, group], env=env, stdout=subprocess.PIPE)
        if run.stdout:
            self.add(json.loads(run.stdout))
        else:
            self.failures.append(f"{group}: no results, and exit status {run.returncode}")

    def add(self, results: Json) -> None:
        # A measurement with two targets is listed twice.
        figures = {
            Key(it["group"], it["launcher"] or "any", it["measured"]["name"], it["unit"]): it
            for it in results["figures"]
        }
        for key, figure in figures.items():
            self.measured[key].append(figure["measured"]["samples"])
            self.baseline[key].append(figure["baseline"]["samples"])
        self.failures += [
            "{group} ({launcher}): {error}".format_map(it) for it in results["failures"]
        ]


def _median(turns: Sequence[Sequence[float]]) -> float:
    return median(sample for turn in turns for sample in turn)


def _change(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> float:
    old, new = _median(before), _median(after)
    return 0 if new == old else (new - old) / (abs(old) or sys.float_info.min)


@dataclass
class Comparison:
    before: Build
    after: Build

    def measure(self, groups: Sequence[str], turns: int, options: Sequence[str]) -> None:
        """The order alternates, so that a host that drifts favours neither build."""
        builds = [self.before, self.after]
        for group in groups:
            for _ in range(turns):
                for build in builds:
                    build.take_turn(group, options)
                builds.reverse()

    @property
    def keys(self) -> list[Key]:
        return [key for key in self.after.measured if key in self.before.measured]

    def is_worse(self, key: Key) -> bool:
        change = _change(self.before.measured[key], self.after.measured[key])
        return (-change if key.unit.endswith("per second") else change) > TOLERANCE

    @property
    def passed(self) -> bool:
        return not (
            self.before.failures or self.after.failures or any(map(self.is_worse, self.keys))
        )

    def _row(self, key: Key) -> list[str]:
        before, after = self.before.measured[key], self.after.measured[key]
        by_turn = [_change([old], [new]) for old, new in zip(before, after, strict=False)]
        return [
            key.launcher,
            f"{key.group}: {key.name}",
            quantity(_median(before), key.unit),
            quantity(_median(after), key.unit),
            f"{_change(before, after):+.1%}",
            f"{min(by_turn):+.0%} to {max(by_turn):+.0%}",
            f"{_change(self.before.baseline[key], self.after.baseline[key]):+.1%}",
            "WORSE" if self.is_worse(key) else "",
        ]

    def as_text(self) -> str:
        lines = aligned([HEADINGS, *map(self._row, self.keys)])
        for build in (self.before, self.after):
            alone = [key for key in build.measured if key not in self.keys]
            lines += [f"Only in {build.checkout}: {key.group}: {key.name}" for key in alone]
            lines += [f"FAILED in {build.checkout}: {failure}" for failure in build.failures]
        return "\n".join(lines)
