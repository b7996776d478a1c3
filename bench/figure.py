"""A measurement, its baseline, and the target that they are held to."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

KB, MB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Series:
    name: str
    samples: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


@dataclass(frozen=True)
class Target:
    """Bounds the baseline over the measurement, the reverse, or the measurement itself."""

    kind: Literal["faster", "within", "under"]
    bound: float


@dataclass(frozen=True)
class Figure:
    measured: Series
    baseline: Series
    unit: Literal["seconds", "bytes"]
    target: Target

    @property
    def ratio(self) -> float:
        return self.measured.median / self.baseline.median

    @property
    def met(self) -> bool:
        match self.target.kind:
            case "faster":
                return 1 / self.ratio >= self.target.bound
            case "within":
                return self.ratio <= self.target.bound
            case "under":
                return self.measured.median < self.target.bound
