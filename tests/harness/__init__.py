"""Runs a real hutchd and talks to it, for the test suites and the benchmarks.

It needs the standard library alone.
"""

from .api import Api, ApiError, Json, RemoteApi, refused
from .cli import Cli
from .daemon import Daemon, temporary_daemon
from .sandbox import Sandbox
from .wait import wait_until

__all__ = [
    "Api",
    "ApiError",
    "Cli",
    "Daemon",
    "Json",
    "RemoteApi",
    "Sandbox",
    "refused",
    "temporary_daemon",
    "wait_until",
]
