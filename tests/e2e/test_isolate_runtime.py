"""An isolate's life: its pool, its limits, its tenant's grant, and restarts of the daemon."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from harness import ApiError, isolate, process, refused, temporary_daemon, wait_until
from harness.cell import Cell, cell_events
from harness.templates import cache_with
from harness.worker import Worker

BURN = """
globalThis.burn = (rounds) => { let x = 0; for (let i = 0; i < rounds; i++) x += Math.sin(i); }
"""


def value(sandbox, code):
    return Cell.run(sandbox, code).text


def pid_of(sandbox):
    return sandbox.describe()["machine"]["pid"]


def run_to_its_end(sandbox, code):
    """Returns the description of the isolate, which the code must end."""
    pid = pid_of(sandbox)
    try:
        Cell.run(sandbox, code)
    except ApiError as error:
        assert error.status == 410
    ended = sandbox.wait_for("ended")
    wait_until(lambda: not process.is_alive(pid), "its process is gone")
    return ended


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A daemon with prices and a pool, which tests may restart and drain."""
    prices = tmp_path_factory.mktemp("isolates") / "prices"
    prices.write_text("vcpu-hour = 3600\n")
    settings = {"pool_size": 1, "pool_templates": "", "max_isolates": 4, "max_sandboxes": 1}
    with temporary_daemon(
        listen="127.0.0.1:0", prices=prices, meter_interval="200ms", max_memory="128M", **settings
    ) as daemon:
        yield daemon


@pytest.fixture
def host(own):
    yield own
    for sandbox in own.sandboxes():
        sandbox.remove()


@pytest.mark.parametrize(
    "code",
    [
        "for (;;) {}",
        "for (;;) await scheduler.wait(0)",
        "for (;;) { console.log('busy'); for (let i = 0; i < 1e6; i++); }",
        "setTimeout(() => { for (;;) {} }, 50); 'returns first'",
    ],
)
def test_a_loop_ends_its_isolate_alone(isolates, code):
    looping, other = (isolate.create(isolates.api, cpu_time_ms=150) for _ in range(2))
    ended = run_to_its_end(looping, code)

    assert ended["reason"] == "cpu-time"
    assert ended["cpu_used_ms"] >= 150
    with refused(410, "sandbox_expired", "150ms"):
        value(looping, "1")
    assert value(other, "1 + 1") == "2"


def test_cpu_time_is_for_each_request_and_waiting_is_free(isolates):
    sandbox = isolate.create(isolates.api, cpu_time_ms=200)
    value(sandbox, BURN)
    while sandbox.describe()["cpu_used_ms"] < 500:
        value(sandbox, "burn(3e5)")

    assert value(sandbox, "await scheduler.wait(300); 1") == "1"


def test_a_cell_does_not_pay_for_those_that_were_interrupted(isolates):
    sandbox = isolate.create(isolates.api, cpu_time_ms=200)
    value(sandbox, BURN)
    while sandbox.describe()["cpu_used_ms"] < 400:
        cell = Cell.run(sandbox, "burn(1e6); await scheduler.wait(60000)", timeout_ms=50)
        assert cell.outcome == "timeout"

    assert value(sandbox, "typeof burn") == "'function'"


@pytest.mark.parametrize(
    "code",
    [
        "const all = []; for (;;) all.push(new Uint8Array(1 << 20).fill(1))",
        "const all = []; for (;;) all.push(new Array(1e5).fill(all.length))",
        "const memory = new WebAssembly.Memory({initial: 6000});"
        "new Uint8Array(memory.buffer).fill(1); await scheduler.wait(60000)",
    ],
)
def test_a_memory_bomb_ends_its_isolate(isolates, code):
    ended = run_to_its_end(isolate.create(isolates.api), code)

    assert ended["reason"] == "crashed"
    assert ended["detail"] == "it ran out of memory: its limit is 128 MB"


@pytest.mark.slow
def test_garbage_does_not_count_as_memory_and_the_limit_can_be_raised(isolates):
    churn = """const kept = [];
        for (let i = 0; i < 300; i++) kept[i % 50] = JSON.stringify("x".repeat(1 << 20) + i);
        kept.length"""
    assert value(isolate.create(isolates.api), churn) == "50"

    large = isolate.create(isolates.api, memory_mb=384)
    assert value(large, "const all = new Uint8Array(3e8).fill(1); all.at(-1)") == "1"
    assert value(large, "all.length") == "300000000"


def test_a_crash_fails_the_open_request_with_the_reason(isolates):
    sandbox = isolate.create(isolates.api)
    with cell_events(sandbox, "console.log('here'); await scheduler.wait(60000)") as events:
        next(event for event in events if event.get("type") == "stdout")
        os.kill(pid_of(sandbox), signal.SIGKILL)
        assert list(events)[-1]["error"]["code"] == "sandbox_ended"
    assert sandbox.describe()["reason"] == "crashed"


def test_an_idle_isolate_ends_with_its_lifetime(isolates):
    sandbox = isolate.create(isolates.api)
    sandbox.api.post(f"{sandbox.route}/timeout", {"timeout_ms": 200})

    assert sandbox.wait_for("ended")["reason"] == "timeout"


@pytest.mark.parametrize(
    "options",
    [
        {"cpus": 1},
        {"disk_mb": 512},
        {"on_timeout": "pause"},
        {"idle_pause_ms": 1000},
        {"wake": True},
        {"datasets": [{"name": "any"}]},
        {"memory_mb": 2049},
        {"cpu_time_ms": 300_001},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_only_a_machine_can_have_is_refused(isolates, options):
    with pytest.raises(ApiError, match=r"an isolate .* a machine"):
        isolate.create(isolates.api, **options)


def test_a_tenant_has_exactly_the_isolates_that_it_is_granted(host):
    tenant = host.tenant("granted")
    with refused(429, "quota_exceeded", "hutch tenant set granted --isolates N"):
        isolate.create(tenant)

    def attempt(_):
        try:
            return isolate.create(tenant)
        except ApiError as error:
            assert "quota is 2 running isolates" in error.message
            return None

    host.cli.ok("tenant", "set", "granted", "--isolates", 2)
    with ThreadPoolExecutor(6) as threads:
        first, second = filter(None, threads.map(attempt, range(6)))
    assert "2 of 2" in host.cli.ok("tenant", "ls")
    first.remove()
    third = isolate.create(tenant)

    host.cli.ok("tenant", "set", "granted", "--isolates", 0)
    for sandbox in (second, third):
        with refused(410, "sandbox_ended", "withdrawn"):
            value(sandbox, "1")


def test_the_host_limits_isolates_apart_from_machines_and_quotas_apply(host):
    tenant = host.tenant("small", isolates=10, memory_mb=200)
    isolate.create(tenant)
    with pytest.raises(ApiError, match="200 MB of memory"):
        isolate.create(tenant)
    for _ in range(3):
        isolate.create(host.api)
    with refused(503, "host_full", "max-isolates of 4"):
        isolate.create(host.api)

    assert "isolates   4 running (at most 4)" in host.cli.ok("status")
    assert host.api.get("/status")["capacity"]["memory_reserved_mb"] == 0
    assert b"hutch_isolates_running 4\n" in host.api.download("/metrics")


def test_usage_is_the_cpu_time_alone_and_a_spent_budget_ends_isolates(host):
    tenant = host.tenant("billed", isolates=2, budget_cents=20)
    brief, busy = isolate.create(tenant), isolate.create(tenant)
    value(brief, "1")
    brief.remove()
    (usage,) = tenant.get("/usage", sandbox=brief.id)
    assert 0 < usage["cpu_seconds"] == brief.describe()["cpu_used_ms"] / 1000
    assert usage["cost_by_lifetime"] == usage["vcpu_seconds"] == usage["cpu_seconds"]

    assert run_to_its_end(host.sandbox(busy.id), "for (;;) {}")["reason"] == "budget"


def test_the_host_measures_an_isolate_for_its_samples(isolates):
    sandbox = isolate.create(isolates.api)
    value(sandbox, "globalThis.kept = new Uint8Array(4e7).fill(1); 1")
    (sample,) = sandbox.api.get(f"{sandbox.route}/samples")

    assert 4e7 < sample["memory_used_bytes"] < sample["memory_total_bytes"] == 128 << 20


def test_the_pool_grows_with_demand_and_passes_over_processes_that_died(host):
    for sandbox in [isolate.create(host.api) for _ in range(4)]:
        sandbox.remove()
    wait_until(lambda: host.api.get("/status")["isolate_pool"]["ready"] > 1, "the pool has grown")
    host.wait_for_isolate_pool()
    waiting = host.workerd_pids()
    assert pid_of(isolate.create(host.api)) in waiting

    for pid in filter(process.is_alive, waiting):
        os.kill(pid, signal.SIGKILL)
    # A process's first thread dies before its others, and it has exited only once they all have.
    wait_until(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in waiting), "they are gone")
    assert value(isolate.create(host.api), "1") == "1"


def egress_port(daemon, sandbox):
    return str(daemon.run_dir / "isolates" / sandbox.id / "egress")


def count_sockets(daemon, port):
    """Those of the daemon that are bound to the port, or were accepted there."""
    lines = map(str.split, Path("/proc/net/unix").read_text().splitlines())
    bound = {f"socket:[{words[6]}]" for words in lines if words[-1] == port}
    return len(bound & set(process.descriptors(daemon.pid).values()))


def connect_many(cleanup, port, count):
    """As the isolate would."""
    connections = [cleanup.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(count)]
    for connection in connections:
        connection.connect(port)
    return connections


@pytest.mark.slow
def test_a_tenant_that_has_used_its_share_of_connections_holds_back_only_itself(
    new_daemon, cleanup
):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    daemon = new_daemon(listen="127.0.0.1:0", accelerator="none")
    greedy, other = daemon.tenant("greedy", isolates=17), daemon.tenant("other", isolates=1)
    *full, last = [egress_port(daemon, isolate.create(greedy)) for _ in range(17)]
    others = egress_port(daemon, isolate.create(other))

    crowd = [connect_many(cleanup, port, 128) for port in full]
    wait_until(lambda: all(count_sockets(daemon, port) == 129 for port in full), "all are served")
    for port in (last, others):
        connect_many(cleanup, port, 10)
    wait_until(lambda: count_sockets(daemon, others) == 11, "the other tenant's are served")
    assert count_sockets(daemon, last) == 3

    for connection in crowd[0]:
        connection.close()
    wait_until(lambda: count_sockets(daemon, last) == 11, "those that waited are served")


def test_an_engine_has_only_so_many_connections_served_and_leaves_no_descriptor(host, cleanup):
    sandbox = isolate.create(host.api)
    port = egress_port(host, sandbox)
    sockets = partial(count_sockets, host, port)
    connections = connect_many(cleanup, port, 200)
    wait_until(lambda: sockets() > 128, "the first are served")
    assert value(sandbox, "1") == "1"
    assert sockets() == 1 + 128

    connections[-1].sendall(b"GET http://denied.test/ HTTP/1.1\r\n\r\n")
    for connection in connections[:-1]:
        connection.close()
    assert connections[-1].recv(12).startswith(b"HTTP/1.1 ")
    connections[-1].close()

    sandbox.remove()
    wait_until(
        lambda: not sockets() and sandbox.id not in str(process.descriptors(host.pid)),
        "its sockets and pipes are closed",
    )


def test_a_drain_lets_a_request_finish_and_ends_the_isolates(host):
    idle, busy = isolate.create(host.api), isolate.create(host.api)
    with cell_events(busy, "console.log('here'); await scheduler.wait(300)") as events:
        next(event for event in events if event.get("type") == "stdout")
        assert host.api.post("/drain") == {"paused": 0}
        assert list(events)[-1]["outcome"] == "ok"
    host.api.delete("/drain")

    assert idle.describe()["reason"] == busy.describe()["reason"] == "drain"


def test_isolates_outlive_the_daemon_within_their_limits_and_nothing_else_is_left(host):
    kept, lost = isolate.create(host.api), isolate.create(host.api)
    looping = isolate.create(host.api, cpu_time_ms=300)
    value(kept, "globalThis.state = 42")
    lost_pid, looping_pid = pid_of(lost), pid_of(looping)
    value(looping, "setTimeout(() => { for (;;) {} }, 100); 1")

    host.kill()
    os.kill(lost_pid, signal.SIGKILL)
    wait_until(
        lambda: not process.is_alive(looping_pid) or process.fields(looping_pid)["State"][0] == "T",
        "the loop is stopped",
    )
    host.start()

    assert value(kept, "state") == "42"
    assert lost.describe()["reason"] == "crashed"
    assert looping.wait_for("ended")["reason"] == "cpu-time"
    assert host.api.get("/status")["isolates"]["running"] == 1
    host.stop()
    assert [path.name for path in host.isolate_dirs()] == [kept.id]
    assert len(host.workerd_pids()) == 1

    host.start()
    bomb = "const all = []; for (;;) all.push(new Uint8Array(1 << 20).fill(1))"
    assert "out of memory" in run_to_its_end(kept, bomb)["detail"]


def test_a_backup_is_made_beside_running_isolates_which_end_in_its_copy(host, new_daemon, tmp_path):
    sandbox = isolate.create(host.api)
    host.tenant("backed-up", isolates=3)
    copy = new_daemon(start=False, accelerator="none")
    subprocess.run(host.command(backup=tmp_path / "backup"), check=True)
    subprocess.run(copy.command(restore=tmp_path / "backup"), check=True)
    copy.start()

    assert copy.sandbox(sandbox.id).state == "ended"
    assert copy.api.get("/tenants/backed-up")["quotas"] == {"isolates": 3}
    assert value(sandbox, "1") == "1"


@pytest.mark.slow
def test_the_pool_is_replaced_with_its_template(new_daemon, cleanup):
    cache = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
    cache.chmod(0o755)
    link = cache_with(cache, "isolate") / "templates/isolate"
    daemon = new_daemon(cache_dir=cache, accelerator="none", pool_size=1)
    daemon.wait_for_isolate_pool()
    (old,) = daemon.workerd_pids()

    shutil.copytree(link, cache / "newer")
    (cache / "link").symlink_to(cache / "newer")
    (cache / "link").replace(link)
    wait_until(lambda: not process.is_alive(old), "the old process is gone")
    daemon.wait_for_isolate_pool()
    (new,) = daemon.workerd_pids()

    assert Path(f"/proc/{new}/exe").samefile(cache / "newer/workerd")
    assert pid_of(isolate.create(daemon.api)) == new


# /work computes for `ms`, and /creep for ever but in slices. Both first wait for `after` ms.
WORKER = """
const work = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); };
export default {
  async fetch(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/socket") {
      const [client, server] = Object.values(new WebSocketPair());
      server.accept();
      server.addEventListener("message", ({ data }) => server.send(data));
      return new Response(null, { status: 101, webSocket: client });
    }
    await scheduler.wait(Number(searchParams.get("after")));
    while (pathname === "/creep") { work(2); await scheduler.wait(1); }
    work(Number(searchParams.get("ms")));
    return new Response("done");
  },
};
"""


@pytest.fixture
def worker(isolates):
    worker = Worker(isolates.api, "limited")
    yield worker
    isolates.api.delete(worker.route)


def test_requests_do_not_pay_for_each_other_nor_a_websocket_for_them(worker):
    site = worker.deploy(WORKER, max_isolates=1, cpu_time_ms=150)
    with site.websocket("/socket") as connection, ThreadPoolExecutor(8) as threads:
        replies = threads.map(site.fetch, ["/work?ms=60&after=100"] * 8)
        assert set(replies) == {(200, b"done")}
        for _ in range(30):
            assert site.fetch("/work?ms=10") == (200, b"done")
        connection.sendall(b"\x81\x81\0\0\0\0a")
        assert connection.recv(100) == b"\x81\x01a"


def test_a_loop_that_lets_other_requests_through_is_ended(worker):
    site = worker.deploy(WORKER, max_isolates=1, cpu_time_ms=150)
    with site.websocket("/socket"), ThreadPoolExecutor(1) as threads:
        creeping = threads.submit(site.fetch, "/creep")
        wait_until(lambda: site.fetch("/work") and creeping.done(), "the loop is ended")

    assert creeping.result()[0] >= 500
    worker.wait_for_entry("cpu-time")
