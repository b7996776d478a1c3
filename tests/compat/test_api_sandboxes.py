"""A sandbox's life, through the synchronous Python client."""

from datetime import UTC, datetime, timedelta

import pytest
from e2b import (
    AuthenticationException,
    NotFoundException,
    RateLimitException,
    Sandbox,
    SandboxException,
    SandboxQuery,
    SandboxState,
)

from harness import wait_until


def listed(**query):
    return [info.sandbox_id for info in Sandbox.list(SandboxQuery(**query)).next_items()]


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.now(UTC)).total_seconds()


def test_a_sandbox_is_described_as_it_was_asked_for():
    sandbox = Sandbox.create("tiny", timeout=600, metadata={"job": "7"})

    info = sandbox.get_info()
    assert (info.sandbox_id, info.template_id) == (sandbox.sandbox_id, "tiny")
    assert (info.state, info.metadata) == (SandboxState.RUNNING, {"job": "7"})
    assert abs(info.end_at - info.started_at - timedelta(seconds=600)) < timedelta(seconds=60)


def test_a_killed_sandbox_is_gone():
    sandbox = Sandbox.create("tiny")
    assert sandbox.is_running()

    assert sandbox.kill()
    assert not sandbox.kill()
    assert not sandbox.is_running()
    with pytest.raises(NotFoundException):
        Sandbox.connect(sandbox.sandbox_id)
    with pytest.raises(SandboxException, match="not found"):
        sandbox.files.read("/etc/passwd")


def test_a_second_client_connects_by_id(box, folder):
    box.files.write(f"{folder}/note", "from the first")

    assert Sandbox.connect(box.sandbox_id).files.read(f"{folder}/note") == "from the first"


def test_lists_are_filtered_and_paged():
    awkward = {"a key&": "50% = ½, +/?"}
    first, second, third = (
        Sandbox.create("tiny", metadata={"batch": "listed", **extra}) for extra in ({}, awkward, {})
    )
    third.pause()
    batch = {"batch": "listed"}

    assert listed(metadata={**batch, **awkward}) == [second.sandbox_id]
    assert listed(metadata=batch, state=[SandboxState.PAUSED]) == [third.sandbox_id]
    assert listed(metadata=batch, template="base") == []
    pages = Sandbox.list(SandboxQuery(metadata=batch), limit=2)
    assert [info.sandbox_id for info in pages.next_items()] == [third.sandbox_id, second.sandbox_id]
    assert [info.sandbox_id for info in pages.next_items()] == [first.sandbox_id]
    assert not pages.has_next


def test_the_time_out_can_be_moved_and_ends_the_sandbox():
    sandbox = Sandbox.create("tiny", timeout=100)

    sandbox.set_timeout(1000)
    assert 900 < seconds_left(sandbox) <= 1000
    sandbox.connect(timeout=100)
    assert seconds_left(sandbox) > 900
    sandbox.set_timeout(1)
    wait_until(lambda: not sandbox.is_running(), "the sandbox has ended")
    assert sandbox.sandbox_id not in listed()


def test_metrics_describe_the_guest(box):
    info = box.get_info()

    sample = wait_until(box.get_metrics, "there is a sample")[-1]
    assert sample.cpu_count == info.cpu_count
    assert 0 <= sample.cpu_used_pct <= 100
    assert 0 < sample.mem_used < sample.mem_total <= info.memory_mb << 20
    assert 0 < sample.disk_used < sample.disk_total
    assert box.get_metrics(end=info.started_at - timedelta(hours=1)) == []


def test_a_paused_sandbox_resumes_with_its_processes():
    sandbox = Sandbox.create()
    pid = sandbox.commands.run("head -n 1", background=True, stdin=True).pid

    assert sandbox.pause()
    assert not sandbox.pause()
    assert sandbox.get_info().state == SandboxState.PAUSED
    assert not sandbox.is_running()

    command = Sandbox.connect(sandbox.sandbox_id).commands.connect(pid)
    command.send_stdin("still here\n")
    assert command.wait().stdout == "still here\n"


@pytest.mark.parametrize("auto_resume", [True, False])
def test_a_sandbox_pauses_at_its_time_out_and_wakes_only_if_asked_to(auto_resume):
    sandbox = Sandbox.create("tiny", lifecycle={"on_timeout": "pause", "auto_resume": auto_resume})
    sandbox.files.write("/dev/shm/note", "in memory")
    sandbox.set_timeout(1)
    wait_until(lambda: sandbox.get_info().state == SandboxState.PAUSED, "the sandbox is paused")

    if not auto_resume:
        with pytest.raises(SandboxException):
            sandbox.files.read("/dev/shm/note")
        sandbox.connect()
    assert sandbox.files.read("/dev/shm/note") == "in memory"
    assert sandbox.get_info().state == SandboxState.RUNNING
    assert seconds_left(sandbox) > 200


def test_a_snapshot_is_a_template_until_it_is_deleted():
    sandbox = Sandbox.create("tiny")
    sandbox.files.write("note", "before")
    snapshot = sandbox.create_snapshot().snapshot_id
    sandbox.files.write("note", "after")

    assert Sandbox.create(snapshot).files.read("note") == "before"
    assert [each.snapshot_id for each in sandbox.list_snapshots().next_items()] == [snapshot]
    assert Sandbox.delete_snapshot(snapshot)
    assert not Sandbox.delete_snapshot(snapshot)
    with pytest.raises(SandboxException, match=snapshot.partition(":")[0]):
        Sandbox.create(snapshot)


def test_forks_start_alike_and_then_part():
    parent = Sandbox.create("tiny")
    parent.files.write("note", "shared")

    left, right = parent.fork(count=2)
    left.files.write("note", "changed")
    notes = [each.files.read("note") for each in (parent, left, right)]
    assert notes == ["shared", "changed", "shared"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"template": "no-such-template"}, "no-such-template"),
        ({"template": "tiny", "mcp": {"time": {}}}, "MCP"),
        ({"template": "tiny", "network": {"allow_out": ["not a host"]}}, "network rule"),
        ({"template": "tiny", "volume_mounts": {"/mnt": "none"}}, "no workspace"),
    ],
)
def test_an_option_that_is_not_served_is_named_and_makes_no_sandbox(options, cause):
    with pytest.raises(SandboxException, match=cause):
        Sandbox.create(metadata={"batch": "refused"}, **options)
    assert listed(metadata={"batch": "refused"}) == []


def test_a_wrong_key_is_an_authentication_error():
    with pytest.raises(AuthenticationException):
        Sandbox.create("tiny", api_key="e2b_" + "0" * 40)


def test_another_tenant_finds_nothing_and_meets_its_own_quota(daemon, box):
    key = daemon.tenant("neighbour", sandboxes=1).key

    assert Sandbox.list(api_key=key).next_items() == []
    with pytest.raises(NotFoundException):
        Sandbox.connect(box.sandbox_id, api_key=key)
    Sandbox.create("tiny", api_key=key)
    with pytest.raises(RateLimitException):
        Sandbox.create("tiny", api_key=key)
