"""Nothing is left of sandboxes that are gone."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from guest import MB

from harness import process, wait_until


def _resources(daemon):
    """Counts all that the daemon has on the host: files, descriptors, mounts and processes."""
    mounts = Path(f"/proc/{daemon.pid}/mounts").read_text().splitlines()
    return Counter(
        [f"file {path}" for path in daemon.files()]
        + [re.sub(r":\[\d+\]", "", f"fd {t}") for t in process.descriptors(daemon.pid).values()]
        + [f"mount {line}" for line in mounts if str(daemon.run_dir) in line]
        + [f"process {pid}" for pid in daemon.qemu_pids() | daemon.helper_pids()]
    )


@pytest.fixture
def assert_nothing_left(sole_daemon):
    """Compares with the time after one cycle, when the template has been booted."""
    _cycle(sole_daemon, 0)
    sole_daemon.wait_for_machines(0)
    wait_until(lambda: not sole_daemon.snapshot_dirs(), "the first cycle is cleared away")
    before = _resources(sole_daemon)

    def check():
        with suppress(TimeoutError):
            wait_until(lambda: _resources(sole_daemon) <= before, "all is freed")
        assert _resources(sole_daemon) - before == {}

    return check


def _cycle(daemon, number):
    sandbox = daemon.create()
    assert sandbox.run(f"echo {number}") == str(number)
    if number % 10 == 0:
        sandbox.fork()[0].remove()
        sandbox.pause()
    if number % 20 == 0:
        sandbox.resume()
    sandbox.remove()


@pytest.mark.slow
def test_fifty_sandboxes_run_at_once_and_leave_nothing(sole_daemon, assert_nothing_left):
    with ThreadPoolExecutor(4) as threads:
        sandboxes = list(threads.map(lambda _: sole_daemon.create(), range(50)))
        assert len(sole_daemon.qemu_pids()) == 50
        assert len(set(threads.map(lambda sandbox: sandbox.run(["hostname"]), sandboxes))) == 50
        list(threads.map(lambda sandbox: sandbox.remove(), sandboxes))
    assert_nothing_left()


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_thousand_cycles_leave_nothing(sole_daemon, assert_nothing_left):
    def run(numbers):
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(lambda number: _cycle(sole_daemon, number), numbers))
        assert_nothing_left()
        return process.private_memory(sole_daemon.pid)

    settled = run(range(200))
    assert run(range(200, 1000)) - settled < 16 * MB


def test_a_daemon_that_stops_with_no_sandbox_leaves_nothing_under_run(sole_daemon):
    sole_daemon.create().remove()
    run_dir = sole_daemon.run_dir
    assert sole_daemon.stop() == 0
    assert not run_dir.exists()
    assert not sole_daemon.socket.exists()
    assert sole_daemon.qemu_pids() == set()
