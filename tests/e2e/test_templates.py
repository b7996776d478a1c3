"""Tenants' templates: tags, versions, start commands, and shares of the pool.

The tests build one image, and vary its description, so that only one builder boots.
"""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest
from guest import SMALL

from harness import Sandbox, builds, process, refused, temporary_daemon, wait_until

DOCKERFILE = "FROM tiny\nWORKDIR /tmp\n"

# Each start leaves a line on the disk, and is ready only a moment later.
SERVER = {
    "start": ["sh", "-c", 'echo "$WORD" >> starts; sleep 0.3; touch /dev/shm/up; exec sleep 9999'],
    "ready": ["sh", "-c", "test -e /dev/shm/up && grep localhost /etc/hosts"],
}


def attempt(api, reference, **description):
    return builds.attempt(api, reference, DOCKERFILE, description=SMALL | description)


def build(api, reference, **description):
    return attempt(api, reference, **description).version


def create(api, template, **options):
    return Sandbox(api, api.post("/sandboxes", {"template": template, **options})["id"])


def versions(api, name):
    return {t["version"]: t["tags"] for t in api.get("/templates") if t["name"] == name}


def pools(daemon, tenant):
    return [pool for pool in daemon.api.get("/status")["pools"] if pool.get("tenant") == tenant]


@pytest.fixture(scope="module")
def host():
    small = {"build_memory": "256M", "max_template_size": "32M"}
    with temporary_daemon(
        boots_templates=True, listen="127.0.0.1:0", pool_size=1, pool_templates="", **small
    ) as daemon:
        yield daemon


@pytest.fixture
def ann(host):
    api = host.tenant("ann", stored_mb=0)
    yield api
    for sandbox in host.sandboxes():
        sandbox.remove()
    for template in host.api.get("/templates"):
        if template["tags"]:
            host.api.delete(f"/templates/{template['version']}")


def test_a_version_serves_its_sandboxes_through_a_rebuild_and_goes_after_them(host, ann):
    first = build(ann, "app", **SERVER, env={"WORD": "old"}, pool_size=1)
    host.wait_for_pools()
    waiting = host.qemu_pids()
    old = create(ann, "app")
    assert host.sandbox(old.id).qemu_pid in waiting
    assert old.run("ls /dev/shm; pwd; cat starts; nproc").split() == ["up", "/tmp", "old", "1"]
    assert [entry["tag"] for entry in old.processes().values() if "tag" in entry] == ["start"]
    snapshot = old.snapshot()["id"]
    old.pause()

    second = build(ann, "app", description="new")
    assert versions(ann, "app") == {first: [], second: ["latest"]}
    assert pools(host, "ann") == []
    ann.delete("/templates/app")
    assert versions(ann, "app") == {first: []}
    with refused(404, "not_found", "app"):
        create(ann, "app")

    host.kill()
    host.start()
    old = host.sandbox(old.id)
    old.resume(cold=True)
    assert old.run("ls /dev/shm; cat starts").split() == ["up", "old", "old"]
    old.remove()
    copy = host.create_from(snapshot)
    assert copy.describe()["template_version"] == first
    assert copy.run("cat starts") == "old"

    copy.remove()
    host.api.delete(f"/snapshots/{snapshot}")
    wait_until(lambda: not versions(host.api, "app"), "the version is collected")
    assert host.api.get("/tenants/ann")["usage"]["stored_mb"] == 0


def test_a_template_is_its_tenants_and_a_failed_check_leaves_it_in_place(host, ann):
    version = build(ann, "app:v1")
    host.cli.ok("template", "tag", version, "latest")
    assert "v1,latest" in host.cli.ok("template", "ls")
    assert host.cli.json("template", "inspect", version)["tenant"] == "ann"
    assert build(ann, "app:v1") == version

    bob = host.tenant("bob")
    assert versions(bob, "app") == {}
    for reference in ("app", version):
        with refused(404, "not_found"):
            create(bob, reference)
        with refused(404, "not_found"):
            bob.post(f"/templates/{reference}/tags", {"tags": ["mine"]})
        with refused(404, "not_found"):
            bob.delete(f"/templates/{reference}")
    with refused(403, "denied"):
        bob.delete("/templates/tiny")
    with refused(409, "conflict", "templates"):
        host.api.delete("/tenants/ann")

    files = set(host.state_dir.glob("snapshots/*"))
    start = ["sh", "-c", "echo no such port >&2; exit 3"]
    failure = attempt(ann, "app", start=start, ready=["false"]).error["message"]
    assert "exit status 3; it said: no such port" in failure
    assert set(host.state_dir.glob("snapshots/*")) == files

    host.api.put("/tenants/ann", {"stored_mb": 1})
    assert attempt(ann, "app", description="larger").error["code"] == "quota_exceeded"
    assert versions(ann, "app") == {version: ["latest", "v1"]}
    host.cli.ok("template", "rm", version)
    assert versions(ann, "app") == {}


def test_a_start_command_can_wait_for_each_sandbox_and_its_variables(host, ann):
    start = ["sh", "-c", f'test "$WORD" != bad || exit 4; {SERVER["start"][2]}']
    build(ann, "app", start=start, ready=SERVER["ready"], start_at="create", pool_size=0)
    sandbox = create(ann, "app", env={"WORD": "mine"})
    assert sandbox.run("ls /dev/shm; cat starts").split() == ["up", "mine"]
    with refused(502, "guest_failed", "exit status 4"):
        create(ann, "app", env={"WORD": "bad"})
    assert host.sandboxes() == [host.sandbox(sandbox.id)]


def test_an_upload_for_e2b_poses_as_no_digest_and_its_url_goes_with_the_tenant(host):
    api, claimed = host.tenant("leaving"), "a" * 64

    def e2b(method, path, body=None):
        with closing(HTTPConnection(api.address)) as connection:
            connection.request(method, path, body, api.headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "{}")

    e2b("POST", "/v3/templates", '{"name": "app"}')
    link = f"/templates/app/files/{claimed}"
    signed = e2b("GET", link)[1]["url"].removeprefix(f"http://{api.address}")
    assert e2b("PUT", signed, "content")[0] == 200
    assert e2b("GET", link)[1]["present"]
    with refused(404, "not_found"):
        api.get(f"/archives/{claimed}")

    wait_until(lambda: host.cli("tenant", "rm", "leaving").status == 0, "it is removed")
    host.tenant("leaving")
    assert e2b("PUT", signed, "content")[0] == 401


def test_the_template_commands_have_a_help_page(host):
    assert "template tag" in host.cli.ok("template", "--help") == host.cli.ok("help", "template")


@pytest.mark.slow
def test_a_check_that_never_succeeds_fails_the_build_with_its_last_words(ann):
    ready = ["sh", "-c", "echo refused; exit 7"]
    failure = attempt(ann, "app", ready=ready, ready_timeout_ms=5000).error["message"]
    assert "not ready after 5 s" in failure
    assert "exit status 7; it said: refused" in failure
    failure = attempt(ann, "app", ready=["yes"], ready_timeout_ms=1000).error["message"]
    assert "never ended" in failure
    assert versions(ann, "app") == {}


@pytest.mark.slow
def test_a_self_test_that_is_not_ready_cannot_be_tagged_and_can_be_cancelled(host, ann):
    never = {"start": ["true"], "ready": ["false"], "ready_timeout_ms": 600_000}
    order = {"template": "app", "dockerfile": "FROM tiny", "detach": True}
    order["description"] = SMALL | never | {"start_at": "create"}
    route = "/builds/" + ann.post("/builds", order)["id"]
    (self_test,) = wait_until(lambda: ann.get("/sandboxes"), "the self-test runs")
    with refused(409, "conflict", "not known to start"):
        ann.post(f"/templates/{self_test['template_version']}/tags", {"tags": ["early"]})
    ann.delete(route)
    assert ann.get(route)["error"]["code"] == "cancelled"
    assert host.sandboxes() == []


@pytest.mark.slow
def test_a_boot_for_a_build_ends_in_time_is_booked_and_needs_a_budget(new_daemon, tmp_path):
    (tmp_path / "prices").write_text("vcpu-hour = 3600\n")
    daemon = new_daemon(listen="127.0.0.1:0", prices=tmp_path / "prices", build_timeout="3s")
    tenant = daemon.tenant("thrifty", budget_cents=1)
    description = SMALL | {"warm": [["sleep", "9999"]]}
    for code in ("timed_out", "quota_exceeded"):
        outcome = builds.attempt(tenant, "app", "FROM tiny", description=description)
        assert outcome.error["code"] == code


@pytest.mark.slow
def test_a_tenants_waiting_guests_are_few_and_are_stopped_if_they_spin(host, ann):
    build(ann, "app", start=["sh", "-c", "while :; do :; done"], pool_size=64)
    host.wait_for_pools()
    assert [pool["size"] for pool in pools(host, "ann")] == [4]
    waiting = host.qemu_pids()
    wait_until(lambda: process.are_resting(waiting), "the spinning guests are stopped")
    sandbox = create(ann, "app")
    assert host.sandbox(sandbox.id).qemu_pid in waiting
    assert sandbox.run("echo awake") == "awake"


@pytest.mark.slow
def test_a_tenant_that_asks_for_many_sizes_evicts_only_its_own_snapshots(host, ann):
    def template_snapshots():
        return {path.name.split("-", 2)[2] for path in host.state_dir.glob("snapshots/template-*")}

    create(host.tenant("bob"), "tiny", **SMALL).remove()
    for disk_mb in range(65, 90):
        create(ann, "tiny", **SMALL | {"disk_mb": disk_mb}).remove()
    wait_until(lambda: "1-128-66" not in template_snapshots(), "the oldest of the many is evicted")
    assert {"1-128-64", "1-128-89"} <= template_snapshots()
