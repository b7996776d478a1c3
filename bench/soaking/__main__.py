"""Overloads a daemon of its own with mixed work. The exit status is 1 if anything went wrong."""

import argparse
import os
import re
import signal
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress

from harness import Api, Daemon, process, temporary_daemon, wait_until

from .clients import run_each_scenario, running_clients
from .resources import MB, Resources
from .tally import Tally

POOL_SIZE = 2
LONGEST_WARM_UP_SECONDS = 60
# Longer than the daemon keeps idle threads and freed memory.
REST_SECONDS = 20
REPORT_SECONDS = 60


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="of overload (default: 30)")
    parser.add_argument("--clients", type=int, default=16, help="twice the room (default: 16)")
    parser.add_argument(
        "--launcher", choices=["libvirt", "direct"], default="libvirt", help="(default: libvirt)"
    )
    arguments = parser.parse_args()
    if not 0 < arguments.minutes <= 7 * 24 * 60:
        parser.error("--minutes must be above 0, and at most a week")
    if not 4 <= arguments.clients <= 256:
        parser.error("--clients must be from 4 to 256")
    if os.geteuid() != 0:
        parser.error("the soak starts hutchd with its whole jail, which needs root")
    return arguments


def set_pool_size(daemon: Daemon, size: int) -> None:
    config = daemon.directory / "hutchd.conf"
    config.write_text(f"pool-size = {size}\n")
    daemon.settings["config"] = config
    if daemon.running:
        os.kill(daemon.pid, signal.SIGHUP)


def report_progress(daemon: Daemon, tally: Tally, seconds: float) -> None:
    print(
        f"{seconds / 60:5.1f} min: {tally.scenarios} scenarios, {tally.refusals} refusals, "
        f"{len(tally.failures)} failures; hutchd has "
        f"{process.private_memory(daemon.pid) / MB:.1f} MB, "
        f"{process.fields(daemon.pid)['Threads']} threads, "
        f"{len(process.descriptors(daemon.pid))} descriptors"
    )


def overload(daemon: Daemon, apis: Sequence[Api], tally: Tally, seconds: float) -> None:
    set_pool_size(daemon, POOL_SIZE)
    with running_clients(apis, tally):
        began = time.monotonic()
        while (left := began + seconds - time.monotonic()) > 0:
            scenarios, failures = tally.scenarios, len(tally.failures)
            time.sleep(min(left, REPORT_SECONDS))
            assert daemon.running, f"hutchd has exited:\n{daemon.log[-2000:]}"
            if left >= REPORT_SECONDS and tally.scenarios == scenarios:
                tally.fail(f"no scenario ended in {REPORT_SECONDS} s")
            report_progress(daemon, tally, time.monotonic() - began)
            for failure in tally.failures[failures:][:3]:
                print(f"           {failure}")


def rest(daemon: Daemon, tally: Tally) -> Resources:
    """The pool is emptied, since its guests would hide as many that were left behind."""
    set_pool_size(daemon, 0)
    for kind in ("sandboxes", "snapshots", "workspaces"):
        if left := daemon.api.get(f"/{kind}"):
            tally.fail(f"{len(left)} {kind} are left")
    if reserved := daemon.api.get("/status")["capacity"]["memory_reserved_mb"]:
        tally.fail(f"{reserved} MB are still reserved")
    try:
        daemon.wait_for_machines(0)
    except TimeoutError as error:
        tally.fail(str(error))
    time.sleep(REST_SECONDS)
    return Resources.of(daemon)


def count_rows(daemon: Daemon) -> int:
    with closing(sqlite3.connect(f"file:{daemon.state_dir}/hutch.db?mode=ro", uri=True)) as store:
        return int(store.execute("SELECT count(*) FROM sandboxes").fetchone()[0])


def soak(daemon: Daemon, clients: int, seconds: float) -> list[str]:
    """Prints as it goes, and returns the failures."""
    callers = [daemon.api, daemon.tenant("soak")]
    apis = [callers[number % 2] for number in range(clients)]
    warm_up, tally = Tally(), Tally()

    print("Warming up.")
    run_each_scenario(callers[1], warm_up)
    overload(daemon, apis, warm_up, min(seconds / 4, LONGEST_WARM_UP_SECONDS))
    before, rows = rest(daemon, warm_up), count_rows(daemon)

    print("Soaking.")
    overload(daemon, apis, tally, seconds)
    after = rest(daemon, tally)
    if after.excess_over(before):
        # It may have been caught in the middle of background work.
        with suppress(TimeoutError):
            wait_until(lambda: not Resources.of(daemon).excess_over(before), "all is freed")
        after = Resources.of(daemon)
    if not tally.refusals:
        tally.fail("nothing was refused, so the host was never overloaded")

    print("", *tally.summary(), "", *after.beside(before), sep="\n")
    print(f"{'ended sandboxes, rows':<24}{rows:>10}{count_rows(daemon):>10}")
    early = [f"in the warm-up: {failure}" for failure in warm_up.failures]
    return after.excess_over(before) + tally.failures + early


def print_some(title: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{title} ({len(lines)}):")
    for line, count in Counter(lines).most_common(30):
        print(f"  {line}" + (f" ({count} times)" if count > 1 else ""))


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    room = arguments.clients // 2
    with temporary_daemon(
        start=False,
        listen="127.0.0.1:0",
        max_sandboxes=room,
        pool_size=None,
        pool_templates="tiny,base",
        launcher=arguments.launcher,
    ) as daemon:
        set_pool_size(daemon, 0)
        # In a session of its own, it outlasts a Ctrl-C, and can still clean up.
        daemon.start(["setsid"])
        status = daemon.api.get("/status")
        print(
            f"{arguments.clients} clients for {arguments.minutes:g} minutes, with room for {room} "
            f"sandboxes. Accelerator {status['accelerator']}, launcher {status['launcher']}."
        )
        start_of_log = len(daemon.log)
        failures = soak(daemon, arguments.clients, arguments.minutes * 60)
        log = daemon.log[start_of_log:].splitlines()
        print_some(
            "hutchd's warnings", [line for line in log if re.search("(warning|error): ", line)]
        )
        print_some("Failures", failures)
        print("\nThe soak has failed." if failures else "\nThe soak has passed.")
    return 1 if failures else 0


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(128 + signal.SIGINT)
