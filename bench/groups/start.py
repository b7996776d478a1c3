"""A sandbox from the warm pool, beside a cold boot."""

import time
from collections.abc import Iterator

from ..baselines import Baseline
from ..client import Client, request
from ..figure import Figure, Series, Target
from ..rig import Rig, time_create
from ..workload import FIRST_COMMAND, exec_request, time_exec

# A boot takes as long as this many samples of each of the others.
SAMPLES_PER_BOOT = 3


def _cold_boot(baseline: Baseline) -> float:
    with baseline.booted() as guest:
        start = time.perf_counter()
        guest.link.run(FIRST_COMMAND)
        return guest.seconds + time.perf_counter() - start


def _life(rig: Rig, client: Client) -> float:
    created = client.time(request("POST", "/sandboxes", rig.create_body))
    sandbox_id = created.json["id"]
    ran = time_exec(client, exec_request(sandbox_id))
    return (
        created.seconds + ran + client.time(request("DELETE", f"/sandboxes/{sandbox_id}")).seconds
    )


def _run(rig: Rig) -> float:
    start = time.perf_counter()
    rig.daemon.cli.ok("run", "-t", rig.template, "--", *FIRST_COMMAND)
    return time.perf_counter() - start


def measure(rig: Rig) -> Iterator[Figure]:
    baseline = rig.baseline()
    with Client(rig.daemon) as client:
        ways = [
            lambda: time_create(rig.daemon, client, rig.create_body),
            lambda: _life(rig, client),
            lambda: _run(rig),
        ]
        boots, *others = rig.interleave(
            lambda: _cold_boot(baseline), *ways * SAMPLES_PER_BOOT, seconds=5
        )
    cold = Series(f"a cold boot by {baseline.launcher.name}", boots)
    for index, (name, bound) in enumerate(
        [
            ("create from the pool", 100),
            ("create, run `true`, remove", 30),
            ("`hutch run -- true`", 10),
        ]
    ):
        samples = [seconds for series in others[index :: len(ways)] for seconds in series]
        yield Figure(Series(name, samples), cold, "seconds", Target("faster", bound))
