"""Keys, quotas, and what one tenant can do to another."""

import itertools
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ApiError, RemoteApi, Sandbox, refused, wait_until

numbers = itertools.count()


@pytest.fixture
def tenant(daemon):
    """Makes tenants that no other test has used."""
    return lambda **quotas: daemon.tenant(f"tenant-{next(numbers)}", **quotas)


def create(api, **options):
    return Sandbox(api, api.post("/sandboxes", {"template": "tiny", **options})["id"])


def test_a_key_is_shown_once_stored_hashed_and_revocable(daemon, hutch):
    key = hutch.ok("key", "create", "--tenant", "acme", "--label", "the build server")
    remote = RemoteApi(daemon.api.get("/status")["listen"], key)
    (listed,) = [entry for entry in hutch.json("key", "ls", "--json") if entry["tenant"] == "acme"]

    assert re.fullmatch("e2b_[0-9a-f]{40}", key)
    assert remote.get("/status")["tenant"] == "acme"
    assert (listed["id"], listed["label"]) == (key[4:12], "the build server")
    stored = b"".join(path.read_bytes() for path in daemon.state_dir.glob("hutch.db*"))
    assert key[12:] not in stored.decode("latin-1") + daemon.log + str(listed)

    hutch.ok("key", "rm", listed["id"])
    with refused(401, "unauthorized", "revoked"):
        remote.get("/status")


def test_the_client_works_against_a_url_with_a_key(hutch, tenant):
    remote = tenant()
    env = {"HUTCH_URL": f"http://{remote.address}", "HUTCH_API_KEY": remote.key}

    assert hutch.ok("run", "-t", "tiny", "--", "cat", stdin=b"over TCP", env=env) == "over TCP"
    assert "tenant-" in hutch.ok("status", env=env)
    denied = hutch("key", "ls", env=env)
    assert denied.status == 125
    assert "only the operator" in denied.stderr


def test_each_tenant_has_names_of_its_own_and_the_operator_sees_all(daemon, tenant):
    first, second = tenant(), tenant()
    mine, theirs = create(first, name="work"), create(second, name="work")
    mine.snapshot(name="start")
    theirs.snapshot(name="start")

    assert mine.id != theirs.id
    assert [entry["id"] for entry in first.get("/sandboxes")] == [mine.id]
    assert first.get("/snapshots/start")["sandbox"] == mine.id
    assert second.get("/snapshots/start")["sandbox"] == theirs.id
    assert {mine.id, theirs.id} <= {sandbox.id for sandbox in daemon.sandboxes()}

    theirs.remove()
    assert first.get("/sandboxes/work")["state"] == "running"
    assert [entry["id"] for entry in first.get("/sandboxes", all=True)] == [mine.id]
    with refused(404, "sandbox_not_found"):
        first.get(f"/sandboxes/{theirs.id[:8]}")


def test_running_sandboxes_count_against_the_quotas_and_paused_ones_do_not(tenant):
    api = tenant(sandboxes=1)
    sandbox = create(api)

    with refused(429, "quota_exceeded", "1 running sandboxes"):
        create(api)
    with refused(429, "quota_exceeded"):
        sandbox.fork()
    sandbox.pause()
    other = create(api)
    with refused(429, "quota_exceeded"):
        sandbox.resume()
    other.remove()
    assert sandbox.resume()["state"] == "running"


@pytest.mark.parametrize(
    ("quota", "named"), [({"cpus": 3}, "3 vCPUs"), ({"memory_mb": 1000}, "1000 MB")]
)
def test_of_racing_creates_only_those_within_the_quota_succeed(tenant, quota, named):
    api = tenant(**quota)

    def attempt(_):
        try:
            return create(api).state
        except ApiError as error:
            assert named in error.message
            return error.code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(attempt, range(4))) == ["quota_exceeded"] * 3 + ["running"]


def test_a_tenant_that_has_used_its_storage_stores_no_more_until_it_frees_some(daemon, tenant):
    api = tenant(stored_mb=5)
    sandbox = create(api)
    sandbox.run("head -c 6000000 /dev/urandom > /dev/shm/data")
    snapshot = sandbox.snapshot()

    assert daemon.api.get(f"/tenants/{snapshot['tenant']}")["usage"]["stored_mb"] > 5
    for action in (sandbox.snapshot, sandbox.pause, sandbox.fork, lambda: create(api)):
        with refused(429, "quota_exceeded", "5 MB of storage"):
            action()
    assert sandbox.run("wc -c < /dev/shm/data") == "6000000"
    api.delete(f"/snapshots/{snapshot['id']}")
    assert sandbox.pause()["state"] == "paused"


def test_a_paused_sandbox_counts_at_once_and_until_it_is_removed(tenant):
    api = tenant(stored_mb=5)
    sandbox = create(api)
    sandbox.run("head -c 6000000 /dev/urandom > /dev/shm/data")
    sandbox.pause()

    with refused(429, "quota_exceeded", "5 MB of storage"):
        create(api)
    assert api.get("/status")["sandboxes"] == {"running": 0, "paused": 1}
    assert api.get("/sandboxes")[0]["stored_bytes"] > 6_000_000
    sandbox.remove()
    create(api)
    assert api.get("/status")["sandboxes"] == {"running": 1, "paused": 0}


def test_a_tenant_past_its_rate_is_told_to_retry_and_others_are_served(tenant):
    hasty, calm = tenant(requests_per_second=2), tenant(requests_per_second=2)

    with pytest.raises(ApiError) as caught:
        for _ in range(1000):
            hasty.get("/ping")
    assert (caught.value.status, caught.value.code) == (429, "rate_limited")
    assert caught.value.headers["Retry-After"]
    assert calm.get("/ping")

    def served():
        try:
            return bool(hasty.get("/ping"))
        except ApiError:
            return False

    wait_until(served, "the tenant is served again")


def test_a_tenant_that_holds_many_requests_open_is_refused_and_others_are_served(tenant, cleanup):
    greedy, other = tenant(), tenant()
    head = f"POST /v1/sandboxes HTTP/1.1\r\nHost: h\r\nX-API-Key: {greedy.key}\r\n"
    for _ in range(256):
        connection = cleanup.enter_context(greedy.connect())
        connection.sendall(f"{head}Expect: 100-continue\r\nContent-Length: 2\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")

    with refused(429, "rate_limited", "256 requests"):
        greedy.get("/ping")
    assert other.get("/ping")


@pytest.mark.skipif(os.cpu_count() > 8, reason="a burst that queues here would fill the host")
def test_a_create_does_not_wait_for_another_tenants_burst(daemon, tenant):
    bursting, other = tenant(), tenant()
    name = bursting.get("/status")["tenant"]
    burst = 6 * (os.cpu_count() + 1)

    with ThreadPoolExecutor(burst) as pool:
        for _ in range(burst):
            pool.submit(create, bursting)
        wait_until(
            lambda: daemon.api.get(f"/tenants/{name}")["usage"]["sandboxes"] == burst,
            "the whole burst is queued",
        )
        create(other)
        assert len(bursting.get("/sandboxes")) < burst * 3 // 4


def test_quotas_are_set_changed_and_lifted_from_the_command_line(daemon, hutch):
    hutch.ok("tenant", "set", "quoted", "--sandboxes", "3", "--memory", "2G", "--rate", "50")
    hutch.ok("tenant", "set", "quoted", "--sandboxes", "none", "--storage", "1G")

    quotas = {"memory_mb": 2048, "stored_mb": 1024, "requests_per_second": 50}
    assert daemon.api.get("/tenants/quoted")["quotas"] == quotas
    assert re.search(r"quoted .* of 2 GB .* of 1 GB +50", hutch.ok("tenant", "ls"))


def test_a_tenant_is_removed_only_when_empty_and_its_successor_inherits_nothing(daemon, hutch):
    old = daemon.tenant("passing")
    sandbox = create(old)

    assert "1 sandboxes" in hutch("tenant", "rm", "passing").stderr
    daemon.sandbox(sandbox.id).remove()
    hutch.ok("tenant", "rm", "passing")

    assert daemon.tenant("passing").get("/sandboxes", all=True) == []
    with refused(401, "unauthorized"):
        old.get("/ping")


def test_keys_quotas_and_their_use_outlive_the_daemon(sole_daemon):
    sole_daemon.restart(listen="127.0.0.1:0")
    api = sole_daemon.tenant("lasting", sandboxes=1)
    sandbox = create(api)

    sole_daemon.kill()
    sole_daemon.start()
    api.address = sole_daemon.api.get("/status")["listen"]

    assert sandbox.run("echo still mine") == "still mine"
    with refused(429, "quota_exceeded"):
        create(api)
