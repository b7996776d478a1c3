"""What the clients have done, and what went wrong."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence

from harness import ApiError

# A refusal must come sooner than the shortest wait that it can ask for.
QUICK_SECONDS = 1.0


def percentile(samples: Sequence[float], share: float) -> float:
    return sorted(samples)[math.ceil(share * len(samples)) - 1]


class Tally:
    """Any thread may call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._scenarios: Counter[str] = Counter()
        self._admitted: Counter[str] = Counter()
        self._refusals: defaultdict[str, list[float]] = defaultdict(list)
        self.failures: list[str] = []

    @property
    def scenarios(self) -> int:
        with self._lock:
            return self._scenarios.total()

    @property
    def refusals(self) -> int:
        with self._lock:
            return sum(map(len, self._refusals.values()))

    def finish(self, scenario: str) -> None:
        with self._lock:
            self._scenarios[scenario] += 1

    def admit(self, request: str) -> None:
        with self._lock:
            self._admitted[request] += 1

    def refuse(self, request: str, error: ApiError, seconds: float) -> int:
        """Returns how many seconds the client is to wait."""
        with self._lock:
            self._refusals[request].append(seconds)
        if seconds > QUICK_SECONDS:
            self.fail(f"a refusal of {request} took {seconds:.2f} s")
        wait = error.headers.get("Retry-After", "")
        if wait.isdigit() and int(wait) > 0:
            return int(wait)
        self.fail(f"a refusal of {request} has no Retry-After: {error}")
        return 1

    def fail(self, what: str) -> None:
        self.failures.append(what)

    def summary(self) -> list[str]:
        with self._lock:
            scenarios = ", ".join(
                f"{name} {count}" for name, count in sorted(self._scenarios.items())
            )
            lines = [f"Scenarios: {scenarios}", ""]
            lines.append(
                f"{'request':<24}{'admitted':>10}{'refused':>10}"
                f"{'p50 ms':>10}{'p99 ms':>10}{'max ms':>10}   (of the refusals)"
            )
            for request in sorted(self._admitted.keys() | self._refusals.keys()):
                times = self._refusals[request]
                spread = [percentile(times, share) for share in (0.5, 0.99, 1) if times]
                lines.append(
                    f"{request:<24}{self._admitted[request]:>10}{len(times):>10}"
                    + "".join(f"{seconds * 1000:>10.1f}" for seconds in spread)
                )
            return lines
