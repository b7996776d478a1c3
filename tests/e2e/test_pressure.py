"""A tenant that passes its quota, its budget or its share of the host stops only itself."""

import os
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from guest import MB, RAM, SMALL, Echo, checksum, fill, mark, marks

from harness import ApiError, Sandbox, builds, isolate, refused, temporary_daemon, wait_until
from harness.cell import Cell
from harness.filesystem import loop_mount
from harness.templates import cache_with
from harness.workspace import Workspace

DISK_MB = 1400
RESERVE_MB = 200
MEMORY_MB = 16384


class Memory:
    """Stands in for /proc/meminfo, as LXCFS does in a container."""

    def __init__(self, path):
        self.path = path
        path.touch()
        self.set_available(MEMORY_MB)

    def set_available(self, megabytes):
        with self.path.open("r+") as file:
            file.write(f"MemTotal: {MEMORY_MB << 10} kB\nMemAvailable: {megabytes << 10:12} kB\n")

    @property
    def wrapper(self):
        script = f'mount --bind {self.path} /proc/meminfo && exec "$@"'
        return ["unshare", "--mount", "sh", "-c", script, "sh"]


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    return Memory(tmp_path_factory.mktemp("memory") / "meminfo")


@pytest.fixture(scope="module")
def small_host(tmp_path_factory, memory):
    cache = cache_with(tmp_path_factory.mktemp("pressure"), "tiny", "isolate")
    (cache / "prices").write_text("vcpu-hour = 3600\n")
    with (
        loop_mount("ext4", DISK_MB) as disk,
        temporary_daemon(
            start=False,
            state_dir=disk / "state",
            cache_dir=cache,
            listen="127.0.0.1:0",
            min_free_disk=f"{RESERVE_MB}M",
            prices=cache / "prices",
            meter_interval="500ms",
        ) as daemon,
    ):
        daemon.start(memory.wrapper)
        yield daemon


@pytest.fixture
def host(small_host, memory):
    yield small_host
    memory.set_available(MEMORY_MB)
    small_host.state_dir.with_name("filler").unlink(missing_ok=True)
    for sandbox in small_host.sandboxes():
        sandbox.remove()
    for snapshot in small_host.api.get("/snapshots"):
        small_host.api.delete(f"/snapshots/{snapshot['id']}")
    small_host.wait_for_machines(0)


def create(api, **options):
    return Sandbox(api, api.post("/sandboxes", {"template": "tiny", **options})["id"])


def write_in_pieces(megabytes):
    """Each piece reaches the host's disk before the next is written."""
    piece = "dd if=/dev/zero bs=1M count=4 conv=fsync status=none of=big$i"
    return f"for i in $(seq {megabytes // 4}); do {piece} || exit; done"


def occupy(sandbox, megabytes):
    """Takes memory with a pattern, which is quicker than random bytes. Returns its checksum."""
    sandbox.run(f"cd {RAM}; yes | head -c {MB} > one; cat {' one' * megabytes} > data; rm one")
    return checksum(sandbox, f"{RAM}/data")


def stored_mb(host, tenant):
    return host.api.get(f"/tenants/{tenant}")["usage"]["stored_mb"]


def free_mb(host):
    status = os.statvfs(host.state_dir)
    return status.f_bavail * status.f_frsize // MB


def leave_free(host, megabytes):
    with host.state_dir.with_name("filler").open("ab") as file:
        os.posix_fallocate(file.fileno(), file.tell(), (free_mb(host) - megabytes) * MB)


def wait_for_reason(sandbox, reason):
    wait_until(lambda: sandbox.describe().get("reason") == reason, f"its reason is {reason}")


def test_a_running_disk_counts_in_the_quota_and_the_usage(host):
    api = host.tenant("counted")
    sandbox = create(api)
    sandbox.run(write_in_pieces(20))

    assert 20 <= stored_mb(host, "counted") < 30
    (usage,) = api.get("/usage", sandbox=sandbox.id)
    assert usage["stored_bytes"] > 20 * MB
    assert usage["stored_gb_seconds"] > 0

    host.api.put("/tenants/counted", {"stored_mb": 20})
    with refused(429, "quota_exceeded", "20 MB of storage"):
        create(api)
    assert sandbox.run("cat big* | wc -c") == str(20 * MB)


def test_a_sandbox_that_writes_past_the_quota_is_paused_until_that_is_raised(host):
    api = host.tenant("writer", stored_mb=64)
    sandbox, idle = create(api, wake=True), create(api)
    with sandbox.stream(write_in_pieces(160)) as stream:
        assert "storage quota" in stream.finish()["error"]["message"]

    assert sandbox.describe()["state"] == "paused"
    assert "paused (storage)" in host.cli.ok("ls")
    assert "reason=storage" in host.cli.ok("events", sandbox.id)
    for attempt in (sandbox.resume, lambda: sandbox.run("true"), sandbox.fork):
        with refused(429, "quota_exceeded", "64 MB of storage"):
            attempt()
    assert idle.run("echo still here") == "still here"

    host.api.put("/tenants/writer", {"stored_mb": 1000})
    assert int(sandbox.run("ls big* | wc -l")) < 40
    with sandbox.output(stream.pid, follow=True) as rest:
        assert rest.finish()["exit"]["code"] == 0
    assert sandbox.run("du -cm big* | tail -1").split()[0] == "160"


@pytest.mark.slow
def test_removing_something_else_lets_a_sandbox_past_the_quota_resume(host):
    api = host.tenant("tidy", stored_mb=32)
    old, sandbox = create(api), create(api)
    old.run(write_in_pieces(24))
    occupy(sandbox, 32)
    sandbox.start(write_in_pieces(20))

    wait_for_reason(sandbox, "storage")
    old.remove()
    assert stored_mb(host, "tidy") > 32
    assert sandbox.resume()["state"] == "running"


@pytest.mark.slow
def test_a_templates_start_command_cannot_write_past_the_quota(new_daemon):
    daemon = new_daemon(listen="127.0.0.1:0", build_memory="256M", max_template_size="32M")
    description = {
        **SMALL,
        "disk_mb": 512,
        "start": ["sh", "-c", f"{write_in_pieces(200)}; exec sleep 9999"],
        "ready": ["false"],
    }
    api = daemon.tenant("builder", stored_mb=48)
    outcome = builds.attempt(api, "app", "FROM tiny\nWORKDIR /tmp\n", description=description)
    assert outcome.error["code"] == "quota_exceeded"
    daemon.wait_for_machines(0)


def test_a_tenant_that_fills_the_disk_is_stopped_and_the_others_go_on(host):
    hog, calm = host.tenant("hog"), host.tenant("calm")
    workspace = Workspace.create(hog)
    writer, bystander = create(hog, wake=True), create(calm)
    other = create(hog, workspaces=workspace.mounts)
    echo = Echo(writer)
    leave_free(host, 2 * RESERVE_MB + 100)

    pid = writer.start(write_in_pieces(400))
    wait_for_reason(writer, "host-disk")
    other.start(f"echo kept > /workspace/late; {write_in_pieces(400)}")
    wait_for_reason(other, "host-disk")
    assert "(host-disk)" in host.cli.ok("ls")
    assert re.search("sandbox.stopped.*reason=host-disk", host.cli.ok("events", writer.id))
    for attempt in (lambda: writer.run("true"), writer.snapshot, writer.pause):
        with refused(507, "host_disk_full", "remove sandboxes"):
            attempt()
    with refused(503, "host_full", "its share"):
        create(hog)

    with refused(507, "host_disk_full"):
        workspace.load({"upload": os.urandom(2 * MB)})

    total = fill(bystander, "data", 4)
    mark(bystander, "before")
    bystander.pause()
    bystander.resume()
    assert checksum(bystander, "data") == total
    assert create(calm).run("echo new") == "new"
    assert Workspace.create(calm, {"a": b"a"}).read("a") == b"a"
    assert free_mb(host) > RESERVE_MB

    other.remove()
    assert workspace.read("late") == b"kept\n"
    host.state_dir.with_name("filler").unlink()
    wait_for_reason(writer, None)
    echo.assert_answers(writer, "again", 1)
    writer.signal(pid, 9)
    assert "sandbox.continued" in host.cli.ok("events", writer.id)


@pytest.mark.slow
def test_a_pause_at_the_timeout_that_would_take_the_others_room_waits_for_room(host):
    sandbox = create(host.tenant("bulky"), on_timeout="pause")
    total = occupy(sandbox, 96)
    leave_free(host, RESERVE_MB + 150)
    sandbox.api.post(f"{sandbox.route}/timeout", {"timeout_ms": 1})

    wait_for_reason(sandbox, "timeout")
    assert sandbox.state == "running"
    assert free_mb(host) > RESERVE_MB + 100
    sandbox.api.post(f"{sandbox.route}/timeout", {"timeout_ms": 600_000})
    wait_for_reason(sandbox, None)
    assert checksum(sandbox, f"{RAM}/data") == total


def written_mb(pid):
    with suppress(OSError):
        if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) >> 10
    return 0


@contextmanager
def repeating(action, threads=1):
    stopping = threading.Event()

    def repeat():
        while not stopping.is_set():
            action()

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            stopping.set()
    for future in futures:
        future.result()


def test_short_memory_pauses_the_largest_sandbox_of_the_largest_tenant_alone(host, memory):
    greedy, modest = host.tenant("greedy"), host.tenant("modest")
    large, small, neighbour = create(greedy, wake=True), create(greedy), create(modest)
    total = occupy(large, 96)
    occupy(neighbour, 108)
    pids = [host.sandbox(sandbox.id).qemu_pid for sandbox in (large, small, neighbour)]
    large_mb, small_mb, neighbour_mb = map(written_mb, pids)
    assert small_mb < large_mb < neighbour_mb < large_mb + small_mb

    # Above the default min-free-memory, a little less is left than the greedy tenant uses.
    capacity = 256 + 2 * (large_mb + small_mb) + neighbour_mb - 16

    def follow():
        memory.set_available(capacity - sum(map(written_mb, pids)))
        threading.Event().wait(0.002)

    with repeating(follow):
        assert large.wait_for("paused")["reason"] == "host-memory"
        for attempt in (large.resume, lambda: large.run("true")):
            with refused(503, "host_full", "its share"):
                attempt()
        for sandbox in (small, neighbour, create(host.tenant("newcomer"))):
            mark(sandbox, "on")
            assert marks(sandbox) == ["on"]
    assert "reason=host-memory" in host.cli.ok("events", large.id)

    memory.set_available(MEMORY_MB)
    assert checksum(large, f"{RAM}/data") == total


@contextmanager
def constantly_requested(sandbox):
    """Requests are pipelined, so that there is always one waiting on each of 16 connections."""
    body = '{"timeout_ms": 600000}'
    head = (
        f"POST /v1{sandbox.route}/timeout HTTP/1.1\r\nHost: hutch\r\nX-API-Key: {sandbox.api.key}"
    )
    request = f"{head}\r\nContent-Length: {len(body)}\r\n"
    batch = f"{request}\r\n{body}" * 49 + f"{request}Connection: close\r\n\r\n{body}"
    answered = threading.Event()

    def send_batch():
        with sandbox.api.connect() as connection, suppress(ConnectionError):
            connection.sendall(batch.encode())
            while reply := connection.recv(MB):
                if b"HTTP/1.1 20" in reply:
                    answered.set()

    with repeating(send_batch, threads=16):
        wait_until(answered.is_set, "the first requests are answered")
        yield


def test_a_client_that_keeps_a_sandbox_busy_does_not_put_off_its_budget(host):
    sandbox = create(host.tenant("spender"))
    with constantly_requested(sandbox):
        spent = host.api.get("/tenants/spender")["usage"]["budget_cents"]
        host.api.put("/tenants/spender", {"budget_cents": spent + 100})
        assert sandbox.wait_for("paused")["reason"] == "budget"


def test_a_client_that_keeps_a_sandbox_busy_does_not_put_off_its_cpu_time(host):
    sandbox = create(host.tenant("spinner"), cpu_time_ms=2000)
    sandbox.start("while :; do :; done")
    with constantly_requested(sandbox):
        ended = sandbox.wait_for("ended")
    assert ended["reason"] == "cpu-time"
    assert ended["cpu_used_ms"] < 4000


@pytest.mark.slow
def test_a_spent_budget_stops_a_sandbox_that_there_is_no_room_to_pause(host):
    sandbox = create(host.tenant("cornered"))
    sandbox.start("while :; do :; done")
    leave_free(host, 8)
    host.api.put("/tenants/cornered", {"budget_cents": 1})

    wait_for_reason(sandbox, "budget")
    with refused(507, "host_disk_full", "stopped .budget."):
        sandbox.run("true")
    host.state_dir.with_name("filler").unlink()
    assert sandbox.wait_for("paused")["reason"] == "budget"


@contextmanager
def commits_stuck(host):
    with closing(sqlite3.connect(host.state_dir / "hutch.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.slow
def test_a_writer_is_stopped_even_in_the_middle_of_a_long_change(host):
    sandbox = create(host.tenant("sly"))
    leave_free(host, RESERVE_MB + 120)
    pid = sandbox.start("read -r go; exec dd if=/dev/zero of=big bs=1M oflag=direct", stdin=True)

    def set_timeout():
        with suppress(ApiError):
            sandbox.api.post(f"{sandbox.route}/timeout", {"timeout_ms": 600_000})

    sandbox.send(pid, b"go\n")
    with commits_stuck(host), repeating(set_timeout):
        wait_for_reason(sandbox, "host-disk")
    assert free_mb(host) > RESERVE_MB
    host.state_dir.with_name("filler").unlink()
    wait_for_reason(sandbox, None)
    sandbox.signal(pid, 9)
    assert sandbox.run("echo alive") == "alive"


@pytest.mark.slow
def test_the_supervisor_goes_on_while_commits_are_stuck(host):
    """It is the supervisor that takes samples, and they need no commit."""
    api = host.tenant("stuck")
    sandbox, ending = create(api), create(api)

    def count_samples():
        return len(api.get(f"{sandbox.route}/samples"))

    with commits_stuck(host):
        ending.remove()
        before = count_samples()
        wait_until(lambda: count_samples() >= before + 3, "there are three more samples")


def test_when_memory_runs_short_the_largest_isolate_is_ended(host, memory):
    large = isolate.create(host.tenant("hoarder", isolates=1))
    small = isolate.create(host.tenant("modest", isolates=1))
    assert Cell.run(large, "globalThis.kept = new Uint8Array(1e8).fill(1); 1").text == "1"

    memory.set_available(256 + 80)

    assert large.wait_for("ended")["reason"] == "host-memory"
    assert Cell.run(small, "1").text == "1"
