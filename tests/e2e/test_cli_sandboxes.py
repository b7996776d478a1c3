"""The client's commands for sandboxes and snapshots."""

import re

from guest import SMALL, mark, marks


def test_create_prints_an_id_and_takes_sizes_as_people_type_them(hutch):
    options = ["--cpus", 1, "--memory", "128 mb", "--disk", "0.0625GiB", "--timeout", "1h30m"]
    sandbox_id = hutch.ok("create", "-t", "tiny", "--name", "typed", *options)
    assert re.fullmatch("[0-9a-f]{32}", sandbox_id)
    assert hutch.ok("create", "--name", "typed") == sandbox_id
    found = hutch.json("inspect", "typed")
    keys = ("id", "state", "cpus", "memory_mb", "disk_mb", "timeout_ms")
    assert [found[key] for key in keys] == [sandbox_id, "running", 1, 128, 64, 5_400_000]


def test_ls_shows_live_sandboxes_and_on_request_why_others_ended(daemon, hutch):
    live, ended = daemon.create(name="listed"), daemon.create()
    ended.remove()
    assert [entry["id"] for entry in hutch.json("ls", "--json")] == [live.id]
    assert hutch.ok("ls", "-q") == live.id
    assert re.search(rf"{live.id}\s+listed\s+running\s+tiny", hutch.ok("ls"))
    assert re.search(rf"{ended.id}.*ended \(removed\)", hutch.ok("ls", "--all"))


def test_timeout_sets_the_lifetime(hutch, fresh):
    hutch.ok("timeout", fresh.id, "100ms")
    fresh.wait_for("ended")
    assert hutch.json("inspect", fresh.id)["reason"] == "timeout"


def test_rm_removes_all_that_it_can_and_names_the_rest(daemon, hutch):
    first, second = daemon.create(), daemon.create()
    result = hutch("rm", first.id[:8], "stranger", second.id)
    assert result.status == 125
    assert "stranger" in result.stderr
    assert (first.state, second.state) == ("ended", "ended")


def test_pause_and_resume_change_the_state(hutch, fresh):
    hutch.ok("pause", fresh.id)
    refusal = hutch("exec", fresh.id, "--", "true")
    assert refusal.status == 125
    assert "hutch resume" in refusal.stderr
    hutch.ok("resume", "--timeout", "2h", fresh.id)
    assert (fresh.state, fresh.describe()["timeout_ms"]) == ("running", 7_200_000)


def test_fork_prints_an_id_a_line(daemon, hutch, fresh):
    mark(fresh, "parent")
    forks = hutch.ok("fork", "-n", 2, fresh.id).splitlines()
    assert [marks(daemon.sandbox(fork)) for fork in forks] == [["parent"]] * 2


def test_a_snapshot_is_taken_listed_rolled_back_to_and_removed(hutch, fresh):
    mark(fresh, "kept")
    snapshot = hutch.ok("snapshot", "--name", "good", fresh.id)
    assert re.search(rf"{snapshot}\s+good", hutch.ok("snapshot", "ls"))
    assert hutch.json("snapshot", "inspect", "good")["id"] == snapshot
    mark(fresh, "undone")
    hutch.ok("rollback", fresh.id, "good")
    assert marks(fresh) == ["kept"]
    hutch.ok("snapshot", "rm", "good")
    assert hutch.json("snapshot", "ls", "--json") == []


def test_a_snapshot_is_exported_to_a_file_imported_and_run(daemon, hutch, tmp_path):
    sandbox = daemon.create(**SMALL)
    mark(sandbox, "travelled")
    hutch.ok("snapshot", "export", hutch.ok("snapshot", sandbox.id), tmp_path / "saved.zst")
    hutch.ok("snapshot", "import", "--name", "back", tmp_path / "saved.zst")
    assert hutch.ok("run", "--from", "back", "--", "cat", "/dev/shm/marks") == "travelled"
