"""Finding sandboxes, naming them, and why they end."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness import ApiError, process, refused, wait_until


def _listed(api, **query):
    return [entry["id"] for entry in api.get("/sandboxes", **query)]


def test_a_sandbox_is_found_by_id_prefix_or_name(daemon, api):
    sandbox = daemon.create(name="Build_1.x-y")
    assert re.fullmatch("[0-9a-f]{32}", sandbox.id)
    for key in (sandbox.id, sandbox.id[:8], "Build_1.x-y"):
        assert api.get(f"/sandboxes/{key}")["id"] == sandbox.id


def test_sandboxes_are_listed_oldest_first_and_ended_ones_on_request(daemon, api):
    first, second = daemon.create(), daemon.create()
    assert _listed(api)[-2:] == [first.id, second.id]
    first.remove()
    assert first.id not in _listed(api)
    assert _listed(api, all=True)[-2:] == [first.id, second.id]


def test_a_name_gives_the_same_sandbox_until_that_ends(daemon, api):
    body = {"template": "tiny", "name": "twice"}
    statuses = []
    for _ in range(2):
        with api.open("POST", "/sandboxes", body) as response:
            statuses.append(response.status)
    assert statuses == [201, 200]
    first = daemon.create(**body)
    first.pause()
    assert daemon.create(**body) == first
    first.remove()
    assert daemon.create(**body) != first


def test_clients_that_race_for_a_name_get_one_working_sandbox(daemon, api):
    def create_and_use(_):
        sandbox = daemon.create(name="contested")
        sandbox.run("echo >> arrivals")
        return sandbox

    before = _listed(api)
    with ThreadPoolExecutor(8) as threads:
        (sandbox,) = set(threads.map(create_and_use, range(8)))
    assert sandbox.read("arrivals") == b"\n" * 8
    assert _listed(api) == [*before, sandbox.id]


def test_a_removed_sandbox_keeps_its_reason_and_refuses_work(fresh):
    pid = fresh.qemu_pid
    running = fresh.stream(["sleep", "1000"])
    fresh.remove()
    fresh.remove()
    ended = fresh.describe()
    assert (ended["state"], ended["reason"]) == ("ended", "removed")
    assert not {"machine", "expires_at"} & ended.keys()
    assert running.finish()["error"]["code"] == "sandbox_ended"
    for operation in (fresh.processes, fresh.pause, fresh.resume, fresh.snapshot, fresh.fork):
        with refused(410, "sandbox_ended", "removed"):
            operation()
    wait_until(lambda: not process.is_alive(pid), "its QEMU has exited")


def test_a_sandbox_whose_qemu_dies_has_crashed(fresh):
    os.kill(fresh.qemu_pid, signal.SIGKILL)
    ended = fresh.wait_for("ended")
    assert ended["reason"] == "crashed"
    assert ended["detail"]
    fresh.remove()
    assert fresh.describe()["reason"] == "crashed"


@pytest.mark.parametrize("command", ["poweroff", "reboot"])
def test_a_guest_that_turns_itself_off_has_shut_down(fresh, command):
    # The guest may be gone before it has answered.
    with suppress(ApiError):
        fresh.start(f"{command} -f", user="root")
    assert fresh.wait_for("ended")["reason"] == "shutdown"


def test_ended_sandboxes_are_forgotten_after_keep_ended(sole_daemon):
    sandbox = sole_daemon.create()
    sandbox.remove()
    sole_daemon.restart()
    assert sandbox.describe()["reason"] == "removed"
    sole_daemon.restart(keep_ended="1s")
    wait_until(lambda: sandbox.id not in _listed(sole_daemon.api, all=True), "it is forgotten")
