"""The warm pool, and admission to a full host."""

import os
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from guest import SMALL

from harness import ApiError, process, refused, wait_until


@pytest.fixture
def pooled(sole_daemon):
    sole_daemon.restart(pool_size=2)
    sole_daemon.wait_for_pools()
    return sole_daemon


def test_a_sandbox_comes_from_the_pool_which_refills_and_never_takes_it_back(pooled):
    waiting = pooled.qemu_pids()
    assert len(waiting) == 2
    assert pooled.sandboxes() == []
    sandbox = pooled.create()
    pid = sandbox.qemu_pid
    assert pid in waiting
    pooled.wait_for_machines(3)
    sandbox.remove()
    pooled.wait_for_machines(2)
    assert not process.is_alive(pid)


def test_a_burst_larger_than_the_pool_is_served(pooled):
    with ThreadPoolExecutor(5) as threads:
        sandboxes = list(threads.map(lambda _: pooled.create(), range(5)))
    assert len({sandbox.run("hostname") for sandbox in sandboxes}) == 5


@pytest.mark.slow
def test_a_pool_grows_for_bursts_and_shrinks_after_them(pooled):
    def size():
        return pooled.api.get("/status")["pools"][0]["size"]

    def size_after_a_burst():
        pooled.wait_for_pools()
        with ThreadPoolExecutor(3) as threads:
            for sandbox in list(threads.map(lambda _: pooled.create(), range(3))):
                sandbox.remove()
        return size()

    wait_until(lambda: size_after_a_burst() == 3, "the pool holds a whole burst")
    pooled.wait_for_machines(3)
    wait_until(lambda: size() == 2, "the pool has its set size", timeout=150)
    pooled.wait_for_machines(2)


def test_a_pooled_guest_that_has_died_is_not_handed_out(pooled):
    for pid in pooled.qemu_pids():
        pidfd = os.pidfd_open(pid)
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        select.select([pidfd], [], [])
        os.close(pidfd)
    assert pooled.create().run("echo alive") == "alive"
    pooled.wait_for_machines(3)


def test_a_pooled_guest_that_has_died_is_replaced_unasked(pooled):
    victim = min(pooled.qemu_pids())
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: len(pooled.qemu_pids() - {victim}) == 2, "another guest has started")
    pooled.wait_for_machines(2)


def test_a_size_gets_a_pool_once_it_is_asked_for_twice(pooled):
    def pooled_sizes():
        return sorted(
            pool["memory_mb"] for pool in pooled.api.get("/status")["pools"] if pool["size"]
        )

    pooled.create(**SMALL).remove()
    assert pooled_sizes() == [512]
    pooled.create(**SMALL).remove()
    wait_until(lambda: pooled_sizes() == [128, 512], "the new size has a pool")
    pooled.wait_for_machines(4)


def test_a_daemon_that_stops_takes_its_pool_with_it(pooled):
    assert pooled.stop() == 0
    assert pooled.qemu_pids() == set()


def test_a_host_with_its_most_sandboxes_refuses_more_until_one_goes(sole_daemon):
    sole_daemon.restart(max_sandboxes=2)
    first, _ = sole_daemon.create(), sole_daemon.create()
    with pytest.raises(ApiError, match=r"503 host_full.*max-sandboxes") as error:
        sole_daemon.create()
    assert int(error.value.headers["Retry-After"]) > 0
    result = sole_daemon.cli("run", "-t", "tiny", "--", "true")
    assert result.status == 125
    assert "full" in result.stderr
    first.remove()
    assert sole_daemon.create().state == "running"


def test_racing_creates_do_not_overfill_the_host(sole_daemon):
    sole_daemon.restart(max_sandboxes=2)
    with ThreadPoolExecutor(6) as threads:
        attempts = [threads.submit(sole_daemon.create) for _ in range(6)]
    refusals = [attempt.exception().code for attempt in attempts if attempt.exception()]
    assert refusals == ["host_full"] * 4


def test_memory_is_reserved_for_running_sandboxes_only(sole_daemon):
    sole_daemon.restart(max_memory="1G")
    first, second = sole_daemon.create(), sole_daemon.create()
    capacity = sole_daemon.api.get("/status")["capacity"]
    assert (capacity["memory_mb"], capacity["memory_reserved_mb"]) == (1024, 1024)
    with refused(503, "host_full", "memory"):
        sole_daemon.create()
    first.pause()
    with refused(503, "host_full"):
        second.fork(2)
    assert sole_daemon.sandboxes() == [first, second]
    second.fork(1)
    with refused(503, "host_full"):
        first.resume()
    assert first.state == "paused"


@pytest.mark.parametrize("resource", ["memory", "disk"])
def test_a_host_that_is_short_of_a_resource_names_it(sole_daemon, resource):
    sole_daemon.restart(**{f"min_free_{resource}": "1000T"})
    with pytest.raises(ApiError, match=resource) as error:
        sole_daemon.create()
    assert error.value.code in ("host_full", "host_disk_full")
