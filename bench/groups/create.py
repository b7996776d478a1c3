"""A create from the warm pool, beside a call that does nothing."""

from collections.abc import Iterator

from ..client import Client, request
from ..figure import Figure, Series, Target
from ..rig import Rig, time_create

PING = request("GET", "/ping")


def measure(rig: Rig) -> Iterator[Figure]:
    with Client(rig.daemon) as client:
        creates, pings = rig.interleave(
            lambda: time_create(rig.daemon, client, rig.create_body),
            lambda: client.time(PING).seconds,
            seconds=12,
        )
    for target in (Target("within", 3), Target("within", 10, percentile=99)):
        yield Figure(
            Series("create, warm pool", creates), Series("`GET /v1/ping`", pings), "seconds", target
        )
