"""A measurement, its baseline, and the target that they are held to."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

KB, MB = 1 << 10, 1 << 20
PERCENTILES = (50, 95, 99)

Unit = Literal["seconds", "bytes", "cores", "per second", "bytes per second"]


@dataclass(frozen=True)
class Series:
    name: str
    samples: Sequence[float]


@dataclass(frozen=True)
class Target:
    """What one percentile of the measurement must be, beside the same one of the baseline.

    faster   at most the baseline over `bound`
    within   at most the baseline times `bound`
    reaches  at least the baseline times `bound`
    under    less than `bound` itself
    """

    kind: Literal["faster", "within", "reaches", "under"]
    bound: float
    percentile: int = 50


@dataclass(frozen=True)
class Figure:
    measured: Series
    baseline: Series
    unit: Unit
    target: Target

    # Set once the group has yielded it. A group that runs once has no launcher.
    group: str = ""
    launcher: str | None = None

    def percentile(self, series: Series, percent: int) -> float:
        """Interpolated, and counted from the good end: 95% of a rate's samples reach its p95."""
        if len(series.samples) == 1:
            return series.samples[0]
        cuts = statistics.quantiles(series.samples, n=100, method="inclusive")
        return cuts[-percent] if self.unit.endswith("per second") else cuts[percent - 1]

    def _judged(self, series: Series) -> float:
        return self.percentile(series, self.target.percentile)

    @property
    def ratio(self) -> float:
        return self._judged(self.measured) / self._judged(self.baseline)

    @property
    def limit(self) -> float:
        """The target, in the figure's unit."""
        match self.target.kind:
            case "faster":
                return self._judged(self.baseline) / self.target.bound
            case "within" | "reaches":
                return self._judged(self.baseline) * self.target.bound
            case "under":
                return self.target.bound

    @property
    def met(self) -> bool:
        match self.target.kind:
            case "faster" | "within":
                return self._judged(self.measured) <= self.limit
            case "reaches":
                return self._judged(self.measured) >= self.limit
            case "under":
                return self._judged(self.measured) < self.limit
