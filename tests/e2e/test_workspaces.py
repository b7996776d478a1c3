"""Workspaces in sandboxes."""

import os
import random
import signal
import threading

import pytest

from harness import Sandbox, refused, wait_until
from harness.sharing import copy_of, hold, listing, release, work
from harness.workspace import Workspace, key_id

HOUR_MS = 3_600_000


@pytest.fixture(scope="module")
def shared(shared_daemon):
    workspace = Workspace.create(shared_daemon.api)
    pair = [shared_daemon.create(workspaces=workspace.mounts, timeout_ms=HOUR_MS) for _ in "ab"]
    yield workspace, *pair
    for sandbox in pair:
        sandbox.remove()


@pytest.fixture
def sharing(shared):
    """An empty workspace, and two sandboxes that have it."""
    shared[0].load({}, delete=True)
    return shared


def test_a_commands_changes_become_a_version_that_says_who_made_it(sharing, hutch):
    workspace, first, second = sharing
    script = (
        "cd /workspace; mkdir -p empty .git/refs; echo h > .git/HEAD; ln -s /no/where link;"
        "echo 'echo ran' > run; chmod 750 run; touch -d '2001-02-03 04:05' run;"
        "echo > \"$(printf 'a\\n\\377')\"; mkfifo pipe; head -c 300000 /dev/urandom > big"
    )
    hutch.ok("exec", "--task", "t1", "--step", "s1", first.id, "--", "sh", "-c", script)

    entry = workspace.log(limit=1)[0]
    assert (entry["sandbox"], entry["task"], entry["step"]) == (first.id, "t1", "s1")
    assert "mkdir -p empty" in entry["command"]
    tree = workspace.tree()
    assert set(tree) == {
        "empty",
        ".git",
        ".git/refs",
        ".git/HEAD",
        "link",
        "run",
        "a\n\udcff",
        "big",
    }
    assert copy_of(second) == tree
    shown = second.run("cd /workspace; ./run; stat -c '%a %U %y' run; stat -c %U .git")
    assert shown.split()[:4] == ["ran", "750", "user", "2001-02-03"]

    assert work(first, "rm pipe; cat big > /dev/null; touch run; echo > brief; rm brief") == {}
    assert workspace.version == entry["version"]


def test_moves_hard_links_and_changes_of_kind_are_noticed(sharing):
    workspace, first, second = sharing
    for script in (
        "mkdir -p a/b/c; echo 1 > a/b/c/f; echo 1 > g; ln g a/twin",
        "mv a z; echo 2 >> z/b/c/f",
        "echo 3 >> z/b/c/f; echo 2 >> g",
        "ln g brief; echo 3 >> brief; rm brief",
        "rm -r z/b; mkdir -p z/b/c; chmod 700 z",
        "echo 4 > z/b/c/new",
        "rm -r z g; echo file > z; mkdir g; ln -s .. g/up",
    ):
        assert work(first, script) == {}
        assert workspace.tree() == copy_of(first) == copy_of(second), script


def test_different_files_merge_and_for_the_same_file_both_are_kept(sharing):
    workspace, first, second = sharing
    workspace.load({"both": b"", "edited": b"", "removed": b"", "same": b"", "dir/a": b""})
    pid = hold(
        first,
        "echo 1 | tee both mine same edited; rm -r removed dir; mkdir kind; echo 1 > kind/in",
    )
    assert (
        work(second, "echo 2 | tee both theirs removed kind dir/b; echo 1 > same; rm edited") == {}
    )
    release(first, pid)

    entry = workspace.log(limit=1)[0]
    mark = f".conflict-{entry['version']}"
    assert {c["path"]: c.get("copy") for c in entry["conflicts"]} == {
        "both": f"both{mark}",
        "kind": f"kind{mark}",
        "edited": None,
        "removed": None,
    }
    ones = dict.fromkeys([f"both{mark}", f"kind{mark}/in", "mine", "same", "edited"], b"1\n")
    twos = dict.fromkeys(["both", "kind", "theirs", "removed", "dir/b"], b"2\n")
    expected = {**ones, **twos, "dir": None, f"kind{mark}": None}
    assert workspace.tree() == copy_of(first) == copy_of(second) == expected


def test_what_is_brought_in_never_overwrites_an_unsaved_change(sharing, hutch):
    workspace, first, _ = sharing
    workspace.load({"f": b"old\n"})
    pid = hold(first, "echo mine > f")
    workspace.load({"f": b"theirs\n", "g": b"new\n"})

    result = hutch("exec", first.id, "--", "cat", "/workspace/f", "/workspace/g")
    assert (result.status, result.text) == (125, "mine\nnew")
    assert "conflict: f:" in result.stderr
    assert sorted(workspace.tree().values()) == [b"mine\n", b"new\n", b"theirs\n"]
    release(first, pid)


def test_a_file_that_is_open_for_writing_is_neither_replaced_nor_removed(sharing):
    workspace, first, _ = sharing
    workspace.load({"log": b"", "gone": b"", "idle": b""})
    pid = hold(first, "exec 3>>log 4>>gone 5>>idle; echo 1 >&3; trap 'echo 2 >&3; echo 2 >&4' EXIT")
    workspace.load({"log": b"theirs\n", "idle": b"theirs\n"}, delete=True)
    assert work(first, "echo 1 | cmp log -") == {}
    version = workspace.version
    assert work(first, "test -e gone") == {}
    assert workspace.version == version

    release(first, pid)
    assert (
        copy_of(first)
        == workspace.tree()
        == {
            "log": b"theirs\n1\n2\n",
            "gone": b"2\n",
            "idle": b"theirs\n",
        }
    )


def test_long_names_that_are_cut_alike_each_get_a_copy(sharing):
    workspace, first, _ = sharing
    stem = "n" * 254
    pid = hold(first, f"for end in a b c; do echo $end > {stem}$end; done")
    workspace.load({stem + end: b"0" for end in "abc"})
    release(first, pid)
    assert sorted(workspace.tree().values()) == [b"0", b"0", b"0", b"a\n", b"b\n", b"c\n"]


def test_a_detached_command_is_saved_at_its_end_and_on_request(sharing, hutch):
    workspace, first, _ = sharing
    pid = first.start("echo 1 > a; touch /tmp/begun; cat; echo 2 > a", cwd="/workspace", stdin=True)
    wait_until(lambda: any(e["name"] == "begun" for e in listing(first, "/tmp")), "it has begun")
    assert hutch.ok("workspace", "save", first.id) == f"{workspace.name} {workspace.version}"
    assert workspace.read("a") == b"1\n"

    first.send(pid, b"", close=True)
    wait_until(lambda: workspace.read("a") == b"2\n", "its end is saved")
    assert "echo 2 > a" in workspace.log(limit=1)[0]["command"]


def test_over_quota_nothing_is_saved_or_lost_and_the_command_says_so(sharing, hutch):
    workspace, first, _ = sharing
    hutch.ok("workspace", "set", "--max-size", "1M", workspace.name)
    script = "cd /workspace; echo > small; head -c 2000000 /dev/zero > big"
    result = hutch("exec", first.id, "--", "sh", "-c", script)
    assert result.status == 125
    assert "not saved" in result.stderr
    assert "may hold 1 MB" in result.stderr

    workspace.load({"other": b""})
    assert work(first, "test -e other; rm big") == {}
    assert set(workspace.tree()) == {"small", "other"}
    hutch.ok("workspace", "set", "--max-size", "1G", workspace.name)


def test_grants_hold_against_root_in_the_guest_and_against_a_second_key(daemon):
    admin, agent = daemon.tenant("sharers"), daemon.tenant("sharers")
    tree = {"README": b"r", "out": None, "keys": None, "keys/a": b"hidden-words"}
    workspace = Workspace.create(admin, tree)
    for rule in (["read"], ["write", "out"], ["none", "keys"]):
        workspace.grant(agent, *rule)

    def create(api, **body):
        return Sandbox(api, api.post("/sandboxes", body)["id"])

    box = create(agent, template="tiny", workspaces=workspace.mounts)
    assert copy_of(box) == {"README": b"r", "out": None}
    script = "echo x > README; echo ok > out/a; mkdir keys; echo x > keys/a"
    denied = dict.fromkeys(["README", "keys", "keys/a"], "denied")
    assert work(box, script, user="root") == denied
    assert workspace.tree() == {**tree, "out/a": b"ok\n"}
    assert copy_of(box) == {"README": b"r", "out": None, "out/a": b"ok\n"}
    assert workspace.log(limit=1)[0]["key"] == key_id(agent)
    assert work(daemon.sandbox(box.id), "rm README") == {"README": "denied"}

    workspace.grant(agent, "none", "README")
    assert set(copy_of(box)) == {"out", "out/a"}

    full = create(admin, template="tiny", workspaces=workspace.mounts)
    snapshot = full.snapshot()["id"]
    for attempt in (
        lambda: Sandbox(agent, full.id).read("/workspace/keys/a"),
        lambda: Sandbox(agent, full.id).fork(),
        lambda: create(agent, **{"from": snapshot}),
        lambda: agent.download(f"/snapshots/{snapshot}/export"),
        lambda: box.rollback(snapshot),
        lambda: Sandbox(admin, box.id).rollback(snapshot),
    ):
        with refused(403, "denied", "another key's copy"):
            attempt()
    with refused(409, "conflict", "remove that first"):
        admin.delete(workspace.route)


def test_a_read_only_workspace_stays_as_it_is_even_if_root_remounts_it(api, hutch):
    workspace = Workspace.create(api, {"a": b"a"})
    script = "cd /workspace; touch b; mount -o remount,bind,rw /workspace && echo x > a"
    options = ["-t", "tiny", "-u", "root", "--workspace", f"{workspace.name}:ro"]
    result = hutch("run", *options, "--", "sh", "-c", script)
    assert "Read-only file system" in result.stderr
    assert "denied: a:" in result.stderr
    assert workspace.version == 1


def test_a_written_file_is_saved_whichever_of_the_agents_threads_wrote_it(daemon):
    workspace = Workspace.create(daemon.api)
    box = daemon.create(workspaces=workspace.mounts)
    for number in range(8):
        box.write(f"/workspace/{number}", b"x")
        daemon.api.post(f"{box.route}/save", {})
        assert len(workspace.tree()) == number + 1


def test_forks_can_share_the_workspace_and_a_rollback_leaves_their_changes(daemon):
    workspace = Workspace.create(daemon.api, {"a": b"0\n", "b": b"0\n"})
    parent = daemon.create(workspaces=workspace.mounts)
    pid = hold(parent, "printf u > unsaved")
    snapshot = parent.snapshot()["id"]
    assert workspace.log(limit=1)[0]["cause"] == "snapshot"

    release(parent, pid)
    (fork,) = parent.fork(share_workspaces=True)
    assert work(fork, "echo fork > a; rm b") == work(parent, "cat a > seen; touch /tmp/later") == {}
    assert workspace.log(path="a")[0]["sandbox"] == fork.id
    assert workspace.read("seen") == b"fork\n"
    parent.rollback(snapshot)
    expected = {"a": b"fork\n", "unsaved": b"u"}
    assert work(parent, "test ! -e /tmp/later") == {}
    assert copy_of(parent) == workspace.tree() == expected

    version = workspace.version
    daemon.api.post(f"{workspace.route}/prune", {"keep": 1})
    for cold in (False, True):
        assert copy_of(daemon.create_from(snapshot, cold=cold)) == expected
    assert workspace.version == version


def test_a_pause_and_a_time_out_save_first(daemon):
    workspace = Workspace.create(daemon.api)
    box = daemon.create(workspaces=workspace.mounts)
    hold(box, "echo 1 > a")
    box.pause()
    assert workspace.read("a") == b"1\n"
    workspace.load({"b": b""})
    box.resume()
    assert set(copy_of(box)) == {"a", "b"}

    hold(box, "echo 2 > a")
    daemon.api.post(f"{box.route}/timeout", {"timeout_ms": 1})
    assert box.wait_for("ended")["reason"] == "timeout"
    assert workspace.tree() == {"a": b"2\n", "b": b""}
    assert "echo 2 > a" in workspace.log(limit=1)[0]["command"]


def test_a_cell_is_saved_with_what_it_wrote_through_a_mapping(daemon, hutch):
    workspace = Workspace.create(daemon.api, {"data": b"0000"})
    box = daemon.create(template="base", workspaces=workspace.mounts)
    hutch.ok("code", box.id, "import mmap; f = open('/workspace/data', 'r+b')")
    hutch.ok("code", box.id, "m = mmap.mmap(f.fileno(), 0); m[0] = ord('1')")
    hutch.ok("code", box.id, "m[1] = ord('2')")
    assert workspace.read("data") == b"1200"
    assert [entry["cause"] for entry in workspace.log()] == ["cell", "cell", "import"]


def test_a_removed_workspace_that_a_sandbox_had_leaves_the_disk(daemon):
    workspace = Workspace.create(daemon.api, {"a": b"a"})
    repository = daemon.state_dir / "workspaces" / workspace.describe()["id"]
    daemon.create(workspaces=workspace.mounts).remove()
    assert repository.exists()
    daemon.api.delete(workspace.route)
    wait_until(lambda: not repository.exists(), "its files are gone")


@pytest.mark.slow
def test_a_hung_guest_is_removed_by_force(daemon):
    workspace = Workspace.create(daemon.api, {"a": b"a"})
    box = daemon.create(workspaces=workspace.mounts)
    os.kill(box.qemu_pid, signal.SIGSTOP)
    box.remove(force=True)
    assert box.state == "ended"
    assert workspace.version == 1


@pytest.mark.slow
def test_a_removal_waits_for_a_save_that_is_under_way(daemon):
    workspace = Workspace.create(daemon.api)
    box = daemon.create(workspaces=workspace.mounts)
    hold(box, "dd of=big bs=1 count=0 seek=20000000")
    qemu, scratch = box.qemu_pid, daemon.state_dir / "workspaces/scratch"
    daemon.api.post(f"{box.route}/timeout", {"timeout_ms": 1})
    wait_until(lambda: any(scratch.iterdir()), "the save has begun")

    os.kill(qemu, signal.SIGSTOP)
    removal = threading.Thread(target=box.remove)
    removal.start()
    removal.join(4)  # longer than a removal waits for any other change
    os.kill(qemu, signal.SIGCONT)
    removal.join()
    assert workspace.describe()["bytes"] == 20_000_000


@pytest.mark.slow
def test_a_new_daemon_saves_what_the_last_one_missed(sole_daemon):
    workspace = Workspace.create(sole_daemon.api, {"a": b"0\n"})
    box = sole_daemon.create(workspaces=workspace.mounts)
    pid = hold(box, "echo 1 > a; trap 'echo 2 > a' EXIT")
    sole_daemon.kill()
    sole_daemon.start()
    wait_until(lambda: workspace.read("a") == b"1\n", "the change is saved")
    box.send(pid, b"", close=True)
    wait_until(lambda: workspace.read("a") == b"2\n", "the command's end is saved")
    assert set(workspace.tree()) == {"a"}


@pytest.mark.slow
def test_more_changes_than_the_kernel_queues_are_all_found(sharing):
    workspace, first, _ = sharing
    workspace.load({"last": b"", "gone": b""})
    script = "seq 17000 | xargs touch; echo 1 > last; rm gone"
    assert work(first, script) == {}
    tree = workspace.tree()
    assert (len(tree), tree["last"]) == (17001, b"1\n")


@pytest.mark.slow
def test_two_sandboxes_that_change_anything_at_once_end_up_with_the_same_files(sharing):
    workspace, *pair = sharing
    chance = random.Random(int(os.environ.get("HUTCH_TEST_SEED", "1")))

    def path():
        return "/".join(chance.choices("abc", k=chance.randint(1, 3)))

    def script(word):
        verbs = ["mkdir -p {}", "rm -rf {}", "mv {} {}", "ln {} {}", "chmod 700 {}", "echo w >{}"]
        steps = [chance.choice(verbs).format(path(), path()) for _ in range(10)]
        return (
            f"({'; '.join(steps)}; f={path()}; rm -rf $f; echo {word} >$f || echo {word} >{word})"
        )

    for number in range(40):
        words = [f"{number}{side}" for side in "xy"]
        pids = [hold(box, script(word)) for box, word in zip(pair, words, strict=True)]
        for box, pid in zip(pair, pids, strict=True):
            release(box, pid)
        tree = workspace.tree()
        assert copy_of(pair[0]) == copy_of(pair[1]) == tree, number
        assert {f"{word}\n".encode() for word in words} <= set(tree.values()), number
