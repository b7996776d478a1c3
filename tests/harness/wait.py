"""Waiting for conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

from .paths import SANITIZED

T = TypeVar("T")

# Long enough for an emulated guest on a busy host. Only a failure ever waits this long.
WAIT_TIMEOUT = 120.0 if SANITIZED else 60.0


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = WAIT_TIMEOUT) -> T:
    """Returns the first true value of `condition`. `what` completes "waited until ..."."""
    deadline = time.monotonic() + timeout
    interval = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s in vain until {what}")
        time.sleep(interval)
        interval = min(interval * 1.5, 0.1)
    return value
