"""Snapshots, rollback and fork."""

from guest import MB, RAM, Echo, checksum, fill, mark, marks

from harness import process, refused, wait_until


def test_a_snapshot_holds_its_moment_and_the_sandbox_goes_on(daemon, fresh):
    echo = Echo(fresh)
    mark(fresh, "before")
    snapshot = fresh.snapshot()
    mark(fresh, "after")
    echo.assert_answers(fresh, "original", 1)
    copy = daemon.create_from(snapshot["id"])
    assert (marks(fresh), marks(copy)) == (["before", "after"], ["before"])
    assert copy.describe()["template"] == "tiny"
    echo.assert_answers(copy, "copy", 1)


def test_a_command_in_progress_does_not_notice_a_snapshot(fresh):
    stream = fresh.stream("read -r word; echo $word", stdin=True)
    fresh.snapshot()
    fresh.send(stream.pid, b"unbroken\n")
    assert stream.finish() == {"exit": {"code": 0}}
    assert stream.stdout == b"unbroken\n"


def test_snapshots_are_named_listed_and_removed(api, fresh):
    first, second = fresh.snapshot(name="clean"), fresh.snapshot()
    assert [entry["id"] for entry in api.get("/snapshots")] == [first["id"], second["id"]]
    assert (first["sandbox"], first["memory_mb"]) == (fresh.id, 512)
    for key in ("clean", first["id"][:8]):
        assert api.get(f"/snapshots/{key}")["id"] == first["id"]
    with refused(409, "exists", "clean"):
        fresh.snapshot(name="clean")
    api.delete("/snapshots/clean")
    with refused(404, "not_found", "clean"):
        api.get("/snapshots/clean")


def test_a_snapshot_is_listed_with_the_size_that_it_takes_on_disk(daemon, api, fresh):
    fill(fresh, f"{RAM}/data", 16)
    snapshot = fresh.snapshot()["id"]
    directory = daemon.state_dir / "snapshots" / snapshot

    def agrees():
        files = [path for path in directory.iterdir() if path.name != "root.erofs"]
        on_disk = sum(path.stat().st_blocks * 512 for path in files)
        return abs(api.get(f"/snapshots/{snapshot}")["size_bytes"] - on_disk) < MB

    wait_until(agrees, "the listed size is that of the files")
    fresh.remove()
    listed = api.get(f"/snapshots/{snapshot}")
    assert 16 * MB <= listed["own_bytes"] <= listed["size_bytes"] < 256 * MB


def test_a_snapshot_fixes_the_size(daemon, fresh):
    with refused(400, "invalid", "memory.*512"):
        daemon.create_from(fresh.snapshot()["id"], memory_mb=1024)


def test_a_rollback_returns_to_a_snapshot_under_the_same_id(fresh):
    echo = Echo(fresh)
    mark(fresh, "good")
    fresh.snapshot(name="good")
    for paused in (False, True):
        mark(fresh, "bad")
        fresh.signal(echo.pid, 9)
        if paused:
            fresh.pause()
        assert fresh.rollback("good")["id"] == fresh.id
        fresh.resume()
        assert marks(fresh) == ["good"]
        echo.assert_answers(fresh, "again", 1)


def test_a_rollback_to_an_unknown_snapshot_changes_nothing(fresh):
    mark(fresh, "kept")
    with refused(404, "not_found", "yesterday"):
        fresh.rollback("yesterday")
    assert marks(fresh) == ["kept"]


def test_forks_are_live_and_independent(fresh):
    echo = Echo(fresh)
    mark(fresh, "shared")
    family = [fresh, *fresh.fork(3)]
    for n, member in enumerate(family):
        mark(member, n)
        echo.assert_answers(member, f"member{n}", 1)
    assert [marks(member) for member in family] == [["shared", str(n)] for n in range(4)]


def test_forks_share_the_memory_that_they_have_not_written(fresh):
    total = fill(fresh, f"{RAM}/data", 64)
    (fork,) = fresh.fork()
    checksum(fork, "/usr/bin/busybox")
    before = process.private_memory(fork.qemu_pid)
    assert checksum(fork, f"{RAM}/data") == total
    assert process.private_memory(fork.qemu_pid) - before < 24 * MB
    assert process.memory(fork.qemu_pid, "RssFile") > 64 * MB


def test_a_fork_can_be_paused_snapshotted_and_forked_again(daemon, fresh):
    mark(fresh, "parent")
    (child,) = fresh.fork()
    fresh.remove()
    mark(child, "child")
    child.pause()
    child.resume()
    (grandchild,) = child.fork()
    child.remove()
    mark(grandchild, "grandchild")
    copy = daemon.create_from(grandchild.snapshot()["id"])
    assert marks(copy) == ["parent", "child", "grandchild"]


def test_removing_a_snapshot_does_not_break_what_was_made_from_it(sole_daemon):
    parent = sole_daemon.create()
    mark(parent, "inherited")
    snapshot = parent.snapshot()["id"]
    running, paused = (sole_daemon.create_from(snapshot) for _ in range(2))
    paused.pause()
    later_snapshot = running.snapshot()["id"]
    parent.remove()
    sole_daemon.api.delete(f"/snapshots/{snapshot}")
    sole_daemon.restart()

    paused.resume()
    for child in (running, paused, sole_daemon.create_from(later_snapshot)):
        assert marks(child) == ["inherited"]
        child.remove()
    sole_daemon.api.delete(f"/snapshots/{later_snapshot}")
    sole_daemon.wait_for_machines(0)
    wait_until(lambda: not sole_daemon.snapshot_dirs(), "the last user has freed the storage")
