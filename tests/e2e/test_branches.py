"""What forks and rollbacks do to workspaces."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

from harness import Sandbox, refused, wait_until
from harness.workspace import Workspace, key_id, unpack

MB = 1 << 20


def copy_of(sandbox):
    return unpack(sandbox.api.download(f"{sandbox.route}/tree", path="/workspace", name="."))


def work(sandbox, script):
    result = sandbox.exec(script, cwd="/workspace")
    assert result["exit"] == {"code": 0} and "notices" not in result, result


def keep(sandbox):
    return sandbox.api.post(f"{sandbox.route}/keep")


def test_forks_write_in_private_until_one_is_kept(daemon, hutch, tmp_path):
    workspace = Workspace.create(daemon.api, {"f": b"start\n"})
    name, stored = workspace.name, workspace.describe()["stored_bytes"]
    parent = daemon.create(workspaces=workspace.mounts)
    winner, loser = map(daemon.sandbox, hutch.ok("fork", "-n", 2, parent.id).split())
    assert workspace.describe()["stored_bytes"] == stored

    work(winner, "echo winner > f")
    assert copy_of(loser) == copy_of(parent) == workspace.tree() == {"f": b"start\n"}
    work(loser, "echo loser > f")
    work(parent, "echo meanwhile > p")
    loser.remove()

    listed = hutch.ok("workspace", "branches", name)
    assert winner.id[:12] in listed and loser.id[:12] in listed
    assert hutch.ok("workspace", "cat", "--branch", loser.id[:12], name, "f") == "loser"
    assert "-start\n+loser" in hutch.ok("workspace", "diff", name, loser.id)
    assert "-meanwhile" in hutch.ok("workspace", "diff", name, "main", loser.id)
    assert "-winner\n+loser" in hutch.ok("workspace", "diff", name, winner.id, loser.id)
    assert [version["sandbox"] for version in workspace.log(branch=loser.id)] == [loser.id]
    hutch.ok("workspace", "export", "--branch", loser.id, name, tmp_path / "git")
    assert subprocess.check_output(["git", "-C", tmp_path / "git", "show", "main:f"]) == b"loser\n"

    assert hutch.ok("workspace", "keep", winner.id) == f"{name} 3"
    assert copy_of(parent) == workspace.tree() == {"f": b"winner\n", "p": b"meanwhile\n"}
    assert copy_of(winner) == {"f": b"winner\n"}

    winner.start("echo unsaved > /workspace/g; sleep 999")
    wait_until(lambda: copy_of(winner).get("g"), "the command has written")
    keep(winner)
    assert workspace.read("g") == b"unsaved\n"

    assert "branches removed: 1" in hutch.ok("workspace", "prune", "--keep", 1, name)
    assert list(workspace.branches()) == [winner.id]
    with refused(404, "not_found", "pruned"):
        keep(loser)
    events = hutch.ok("events", "--json", "--sandbox", winner.id)
    assert "workspace.branched" in events and "workspace.kept" in events


def test_a_conflict_in_keeping_loses_neither_side_and_is_not_exit_0(daemon, hutch):
    workspace = Workspace.create(daemon.api, {"f": b"start\n"})
    parent = daemon.create(workspaces=workspace.mounts)
    (fork,) = parent.fork()
    work(fork, "echo fork > f")
    work(parent, "echo parent > f")
    fork.pause()
    assert hutch("workspace", "keep", fork.id).status != 0
    assert workspace.tree() == {"f": b"fork\n", "f.conflict-3": b"parent\n"}
    assert fork.state == "paused"


def test_forks_share_when_asked_to_and_through_e2b(daemon, hutch):
    tenant = daemon.tenant("sharer")
    workspace = Workspace.create(tenant)
    options = {"template": "tiny", "workspaces": workspace.mounts}
    parent = Sandbox(tenant, tenant.post("/sandboxes", options)["id"])
    asked = daemon.sandbox(hutch.ok("fork", "--share-workspaces", parent.id))
    with closing(HTTPConnection(tenant.address)) as connection:
        connection.request("POST", f"/sandboxes/{parent.id}/fork", "{}", tenant.headers)
        (result,) = json.load(connection.getresponse())
    work(asked, "echo 1 > a")
    work(daemon.sandbox(result["sandbox"]["sandboxID"]), "cp a b")
    assert copy_of(parent) == {"a": b"1\n", "b": b"1\n"}
    assert workspace.branches() == {}


def test_copies_of_a_fork_start_from_its_files_and_stay_private(daemon):
    workspace = Workspace.create(daemon.api)
    (fork,) = daemon.create(workspaces=workspace.mounts).fork()
    work(fork, "echo 1 > a")
    snapshot = fork.snapshot()["id"]
    work(fork, "echo 2 > b")
    fork.pause()
    (grandchild,) = fork.fork()
    fork.remove()
    daemon.api.post(f"{workspace.route}/prune", {"keep": 1})

    restored = daemon.create_from(snapshot)
    work(restored, "echo 3 > c")
    work(grandchild, "echo 4 > d")
    assert set(copy_of(restored)) == {"a", "c"}
    assert set(copy_of(grandchild)) == {"a", "b", "d"}
    assert workspace.tree() == {}

    keep(grandchild)
    workspace.load({"a": b"newer\n"})
    assert keep(restored)["notices"] == []
    assert workspace.tree() == {"a": b"newer\n", "b": b"2\n", "c": b"3\n", "d": b"4\n"}


def test_a_branch_is_its_tenants_alone_and_is_kept_under_the_callers_grants(daemon):
    owner, stranger = daemon.tenant("brancher"), daemon.tenant("outsider")
    workspace = Workspace.create(daemon.api)
    workspace.grant(owner, "write")
    workspace.grant(stranger, "write")
    options = {"template": "tiny", "workspaces": workspace.mounts}
    (fork,) = Sandbox(owner, owner.post("/sandboxes", options)["id"]).fork()
    work(fork, "echo 1 > a; echo 2 > b")

    assert workspace.seen_by(stranger).branches() == {}
    with refused(404, "not_found", "no branch"):
        workspace.seen_by(stranger).read("a", branch=fork.id)
    with refused(404, "sandbox_not_found"):
        keep(Sandbox(stranger, fork.id))

    workspace.grant(owner, "read", "b")
    with refused(403, "denied", "may not write b"):
        keep(fork)
    assert workspace.version == 0
    workspace.grant(owner, "write", "b")
    keep(fork)
    assert workspace.log()[0]["key"] == key_id(owner)


def test_a_rollback_undoes_the_sandboxs_own_changes_and_leaves_those_of_others(daemon, hutch):
    workspace = Workspace.create(daemon.api, {"f": b"good\n", "folder/g": b"g"})
    box = daemon.create(workspaces=workspace.mounts)
    good, early = workspace.tree(), box.snapshot()["id"]
    work(box, "echo damaged > f; rm -r folder; echo 1 > junk")
    workspace.load({"other": b"o"})
    late = box.snapshot()["id"]
    damaged = workspace.tree()
    daemon.api.post(f"{workspace.route}/prune", {"keep": 1})

    hutch.ok("rollback", box.id, early)
    assert workspace.tree() == copy_of(box) == {**good, "other": b"o"}
    assert [workspace.log()[0][member] for member in ("version", "cause")] == [4, "undo"]

    box.pause()
    box.rollback(late)
    assert workspace.tree() == copy_of(box) == damaged

    workspace.load({"f": b"another's\n"})
    (notice,) = box.rollback(early)["notices"]
    assert (notice["kind"], notice["path"]) == ("conflict", "f")
    assert copy_of(box) == {**good, "other": b"o", "f": b"another's\n"}


def test_a_rollback_whose_undo_does_not_fit_is_refused_and_changes_nothing(daemon):
    first = Workspace.create(daemon.api)
    second = Workspace.create(daemon.api, {"a": b"a"}, max_files=1)
    box = daemon.create(workspaces=[*first.mounts, {"name": second.name, "path": "/second"}])
    snapshot = box.snapshot()["id"]
    work(box, "echo 1 > made; rm /second/a; touch /tmp/later")
    second.load({"b": b"b"})
    with refused(429, "quota_exceeded", "cannot undo"):
        box.rollback(snapshot)
    work(box, "test -e /tmp/later")
    assert first.tree() == copy_of(box) == {"made": b"1\n"}


def test_a_forced_rollback_reports_nothing_of_the_changes_that_it_discards(daemon, hutch):
    workspace = Workspace.create(daemon.api, max_files=1)
    box = daemon.create(workspaces=workspace.mounts)
    snapshot = box.snapshot()["id"]
    box.exec("touch /workspace/a /workspace/b")
    hutch.ok("rollback", "--force", box.id, snapshot)
    assert copy_of(box) == workspace.tree() == {}


def alter(daemon, statement, *values):
    with closing(sqlite3.connect(daemon.state_dir / "hutch.db")) as database, database:
        assert database.execute(statement, values).rowcount == 1


def test_branches_and_undoing_outlast_crashes_and_need_no_newer_records(sole_daemon):
    daemon = sole_daemon
    workspace = Workspace.create(daemon.api)
    parent = daemon.create(workspaces=workspace.mounts)
    snapshot = parent.snapshot()["id"]
    live, gone = parent.fork(2)
    work(parent, "echo 1 > damage")
    work(gone, "echo 2 > gone")
    gone.remove()

    daemon.kill()
    alter(daemon, "DELETE FROM sandboxes WHERE id = ?", gone.id)
    unmark = "UPDATE snapshots SET mounts = json_remove(mounts, '$[0].version', '$[0].sandbox')"
    alter(daemon, f"{unmark} WHERE id = ?", snapshot)
    daemon.start()
    work(live, "echo 3 > live")
    keep(gone)
    parent.rollback(snapshot)

    daemon.kill()
    daemon.start()
    assert workspace.tree() == copy_of(parent) == {"gone": b"2\n"}
    assert copy_of(live) == {"live": b"3\n"}


def test_a_workspace_is_not_removed_under_a_sandbox_that_is_being_made(sole_daemon):
    daemon = sole_daemon
    workspace = Workspace.create(daemon.api)

    def start_slowly(request):
        """Returns the request's future, and its machine, which is stopped while it starts."""
        known = daemon.qemu_pids()
        future = pool.submit(request)
        (pid,) = wait_until(lambda: daemon.qemu_pids() - known, "a machine starts")
        os.kill(pid, signal.SIGSTOP)
        return future, pid

    def assert_refused_until_done(future, pid):
        try:
            with refused(409, "conflict"):
                daemon.api.delete(workspace.route)
        finally:
            os.kill(pid, signal.SIGCONT)
        return future.result()

    with ThreadPoolExecutor() as pool:
        creation = start_slowly(lambda: daemon.create(workspaces=workspace.mounts))
        parent = assert_refused_until_done(*creation)
        forking = start_slowly(parent.fork)
        parent.remove()
        (fork,) = assert_refused_until_done(*forking)
    work(fork, "echo 1 > a")
    assert workspace.read("a", branch=fork.id) == b"1\n"


def test_the_hosts_reserve_is_for_saves_and_not_for_uploads(sole_daemon):
    workspace = Workspace.create(sole_daemon.api)
    box = sole_daemon.create(workspaces=workspace.mounts)
    free = shutil.disk_usage(sole_daemon.state_dir).free
    sole_daemon.restart(min_free_disk=f"{free // MB + 2000}M")
    work(box, "echo 1 > a")
    with refused(507, "host_disk_full"):
        workspace.load({"b": b"2"})
    with refused(507, "host_disk_full"):
        sole_daemon.api.put(f"{workspace.route}/file", b"2", path="b")
    assert workspace.tree() == {"a": b"1\n"}


def test_a_save_is_not_refused_because_its_bytes_are_on_the_sandboxs_disk_too(daemon):
    tenant = daemon.tenant("counted-once", stored_mb=32)
    workspace = Workspace.create(tenant)
    options = {"template": "tiny", "workspaces": workspace.mounts}
    box = Sandbox(tenant, tenant.post("/sandboxes", options)["id"])
    box.start("head -c 18000000 /dev/urandom > /workspace/a; sync; sleep 999")

    def stored_mb():
        return daemon.api.get("/tenants/counted-once")["usage"]["stored_mb"]

    wait_until(lambda: stored_mb() >= 17, "the disk counts")
    box.api.post(f"{box.route}/save")
    assert workspace.describe()["bytes"] > 16 * MB
