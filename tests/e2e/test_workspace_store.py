"""Workspaces with no sandbox: history, import and export, grants, quotas and crashes."""

import gzip
import os
import random
import subprocess
import tarfile
import threading
from contextlib import suppress
from http.client import HTTPException

import pytest

from harness import refused, temporary_daemon, wait_until
from harness.workspace import Workspace, key_id, pack, unpack

ODD = {
    "empty": None,
    ".git": None,
    ".git/HEAD": b"ref: refs/heads/main\n",
    ".git/refs": None,
    ".GIT": b"",
    "git~1": b"short",
    ".git .": b"ntfs",
    ".g\u200cit": b"hfs",
    "a\\.git": b"backslash",
    ".gitmodules": "elsewhere",
    ".gitignore": b"*\n",
    ".hutch-empty": b"mine",
    ".hutch-.git": b"mine too",
    "50%25 off\n\t-rf *": b"odd",
    "\udcff\udcfe": b"no UTF-8",
    "n" * 255: b"long",
    "link": "../../etc/passwd",
}


@pytest.fixture(scope="module")
def daemon():
    with temporary_daemon(listen="127.0.0.1:0", pool_templates="") as own:
        yield own


def git(*words):
    env = {**os.environ, "GIT_CONFIG_GLOBAL": "/dev/null"}
    # A repository in the state directory belongs to the user of hutchd.
    command = ["git", "-c", "safe.directory=*", *map(str, words)]
    done = subprocess.run(command, capture_output=True, env=env, check=False)
    assert done.returncode == 0, done.stderr
    return (done.stdout + done.stderr).decode(errors="replace").strip()


def test_odd_names_come_back_through_files_and_through_plain_git(api, hutch, tmp_path):
    first = Workspace.create(api, ODD)
    api.put(f"{first.route}/file", b"#!/bin/sh\n", path="bin/run", mode="755")
    expected = {**ODD, "bin": None, "bin/run": b"#!/bin/sh\n"}
    assert first.tree() == expected

    hutch.ok("workspace", "export", "--files", first.name, tmp_path / "files")
    hutch.ok("workspace", "export", first.name, tmp_path / "repository")
    assert git("-C", tmp_path / "repository", "fsck", "--strict") == ""
    git("clone", "-q", "--no-local", tmp_path / "repository", tmp_path / "clone")
    assert git("-C", tmp_path / "clone", "tag") == "v1\nv2"
    assert (tmp_path / "clone/50%25 off\n\t-rf *").read_bytes() == b"odd"

    for source in ([tmp_path / "files"], ["--checkout", tmp_path / "clone"]):
        second = Workspace.create(api)
        assert hutch.ok("workspace", "import", second.name, *source) == "1"
        assert second.tree() == expected
        assert api.get(f"{second.route}/directory", path="bin")[0]["mode"] == 0o755


def test_history_is_read_by_path_task_and_step_and_rolled_back(api, hutch, tmp_path):
    workspace = Workspace.create(api, {"a": b"one\n", "src/b": b"one\n"})
    name = workspace.name
    for step, tree in (("x", {"a": b"two\n"}), ("y", {"src/b": b"two\n", "src/c": b"\0"})):
        hutch.ok("--task=t", "--step", step, "workspace", "import", name, "-", stdin=pack(tree))

    def versions(*words):
        return [entry["version"] for entry in hutch.json("workspace", "log", "--json", *words)]

    assert versions(name) == [3, 2, 1]
    assert versions(name, "/src/") == [3, 1]
    assert versions("--task", "t", name) == [3, 2]
    assert versions("--step", "x", name) == [2]
    assert hutch.ok("workspace", "cat", "--at", "v1", name, "a") == "one"
    assert "-one\n+two" in hutch.ok("workspace", "diff", name, 2)
    assert "Binary files /dev/null and b/src/c differ" in hutch.ok("workspace", "diff", name)

    hutch.ok("workspace", "export", "--at", 1, name, tmp_path / "old")
    (tmp_path / "patch").write_bytes(hutch("workspace", "diff", name, 1, 2).stdout)
    git("-C", tmp_path / "old", "apply", tmp_path / "patch")
    assert (tmp_path / "old/a").read_bytes() == b"two\n"

    assert hutch.ok("workspace", "rollback", name, 1, "src") == "4"
    assert workspace.tree() == {"a": b"two\n", "src": None, "src/b": b"one\n"}
    assert hutch.ok("workspace", "rollback", name, 1) == "5"
    assert workspace.tree() == workspace.tree(version=1)
    assert workspace.read("src/c", version=3) == b"\0"
    assert "has no version 9" in hutch("workspace", "rollback", name, 9).stderr
    assert "has no typo" in hutch("workspace", "rollback", name, 1, "typo").stderr


def test_any_run_of_changes_to_a_large_folder_is_kept_and_a_small_one_stores_little(api):
    chance = random.Random(int(os.environ.get("HUTCH_TEST_SEED", "1")))
    workspace = Workspace.create(api)
    history = [{}]
    for size in (400, 1500, 900, 3, 700):
        names = chance.sample(range(2000), size)
        tree = {"big": None} | {f"big/{n}": b"%d" % chance.randrange(2) for n in names}
        workspace.load(tree, delete=True)
        changed = {entry["path"] for entry in api.get(f"{workspace.route}/changes")}
        assert changed == {path for path, _ in tree.items() ^ history[-1].items()}
        assert workspace.describe()["files"] == len(tree)
        history.append(tree)
    assert [workspace.tree(version=n) for n in range(len(history))] == history

    workspace.load({f"big/{n}-{chance.random()}": b"" for n in range(5000)})
    before = workspace.describe()["stored_bytes"]
    workspace.load({"big/one-more": b"x"})
    assert workspace.describe()["stored_bytes"] - before <= 64 * 1024


def test_a_key_sees_and_changes_only_what_it_is_granted(daemon, tmp_path):
    admin, agent = daemon.tenant("granting"), daemon.tenant("granting")
    whole = Workspace.create(admin, {"README": b"r", "out/a": b"a", "keys/deep/pub": b"p"})
    whole.load({"keys/private": b"hidden words", "app/.env": b"hidden words"})
    for rule in (["read"], ["write", "/out"], ["none", "keys/"], ["none", ".env"], ["read", "pub"]):
        whole.grant(agent, *rule)
    part = whole.seen_by(agent)

    assert set(part.tree()) == {
        "README",
        "app",
        "out",
        "out/a",
        "keys",
        "keys/deep",
        "keys/deep/pub",
    }
    assert "private" not in str(part.log())
    assert b"hidden" not in agent.download(f"{part.route}/diff", **{"from": 0})
    for path in ("keys/private", "keys/missing"):
        with refused(404, "not_found"):
            part.read(path)
    for path, contents in unpack(agent.download(f"{part.route}/repository")).items():
        if contents is not None:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_bytes(contents)
    stored = git("--git-dir", tmp_path, "cat-file", "--batch-all-objects", "--batch")
    assert "README" in stored
    assert "hidden words" not in stored

    assert part.load({"out/b": b"b"}) == 3
    for tree in ({"README": b"x"}, {"out/c": b"", "keys/private": b""}, {"out/.env": b""}):
        with refused(403, "denied", "may not write"):
            part.load(tree)
    for action, body in (
        ("rollback", {"version": 0}),
        ("prune", {"keep": 1}),
        ("limits", {"max_files": 5}),
        ("grants", {"key": key_id(agent), "access": "write"}),
    ):
        with refused(403, "denied"):
            agent.post(f"{part.route}/{action}", body)
    with refused(403, "denied"):
        agent.delete(part.route)
    assert whole.version == 3
    for route in ("/events", "/audit"):
        assert key_id(agent).encode() in admin.download(route)
        assert key_id(agent).encode() in agent.download(route)
        assert key_id(admin).encode() not in agent.download(route)

    admin.delete(f"{whole.route}/grants", key=key_id(agent))
    assert part.tree() == whole.tree()


def test_another_tenant_finds_a_workspace_only_if_the_operator_grants_its_own(daemon, api):
    owner, stranger = daemon.tenant("owner"), daemon.tenant("stranger")
    private = Workspace.create(owner, {"a": b"a"})
    for reference in (private.name, private.describe()["id"]):
        for method, routes in (
            ("GET", ",/versions,/diff,/changes,/directory,/file,/tree,/repository"),
            ("POST", "/limits,/grants,/prune,/rollback"),
            ("PUT", "/file,/tree"),
            ("DELETE", ",/file,/grants"),
        ):
            for route in routes.split(","):
                with refused(404, "not_found", "no workspace"):
                    stranger.call(method, f"/workspaces/{reference}{route}")
        with refused(404, "not_found", "no workspace"):
            stranger.post("/sandboxes", {"template": "tiny", "workspaces": [{"name": reference}]})
    with refused(404, "not_found", "no key"):
        private.grant(stranger, "read")
    with refused(409, "conflict", "workspaces"):
        api.delete("/tenants/owner")

    shared = Workspace.create(api, {"docs/a": b"a", "b": b"b"})
    assert stranger.get("/workspaces") == []
    shared.grant(stranger, "read", "docs")
    assert shared.seen_by(stranger).tree() == {"docs": None, "docs/a": b"a"}
    with refused(403, "denied", "may not write"):
        stranger.put(f"{shared.route}/tree", b"never read")

    shared.grant(owner, "write")
    shared.grant(stranger, "read")
    shared.seen_by(owner).load({"c": b""})
    assert shared.seen_by(owner).log()[0]["key"] == key_id(owner)
    assert "key" not in shared.seen_by(stranger).log()[0]


def test_quotas_refuse_growth_and_pruning_makes_room(daemon, hutch):
    api = daemon.tenant("frugal", stored_mb=1)
    workspace = Workspace.create(api, {"a": b"a"}, max_bytes=400_000, max_files=3)
    with refused(429, "quota_exceeded", "may hold 3 files"):
        workspace.load({"b/c/d": b""})
    with refused(429, "quota_exceeded", "max-size"):
        workspace.load({"b": bytes(400_000)})
    assert workspace.version == 1

    with refused(429, "quota_exceeded", "tenant's quota"):
        for _ in range(4):
            workspace.load({"a": os.urandom(300_000)})
    newest = workspace.tree()
    assert "versions removed: 3" in hutch.ok("workspace", "prune", "--keep", 1, workspace.name)
    assert workspace.tree() == newest
    with refused(404, "not_found", "pruned"):
        workspace.read("a", version=1)
    assert workspace.load({"a": os.urandom(300_000)}) == 5
    assert api.post(f"{workspace.route}/prune", {"older_than_ms": 3_600_000})["versions"] == 0


def test_a_bad_archive_changes_nothing(api):
    workspace = Workspace.create(api, {"link": "/etc", "folder/a": b"a"})
    for archive in (pack({"../out": b""}), pack({"a": b"a", "b": b"b"})[:1024], b"no archive" * 99):
        with refused(400, "invalid"):
            api.put(f"{workspace.route}/tree", archive)
    for tree in ({"link/passwd": b""}, {"folder": b""}):
        with refused(409, "conflict"):
            workspace.load(tree)
    assert workspace.version == 1


def test_an_archive_may_be_compressed_once_and_its_headers_are_bounded(api):
    workspace = Workspace.create(api)
    route = f"{workspace.route}/tree"
    tree = {"big": bytes(6 << 20), "small": b"s"}
    api.put(route, gzip.compress(pack({".git/skipped": tree["big"], **tree}), 1), checkout=True)
    assert workspace.tree() == tree

    plain = pack({"z": b"z"})
    one_raw_zstd_block = b"\x28\xb5\x2f\xfd\x00\x38" + (len(plain) << 3 | 1).to_bytes(3, "little")
    api.put(route, one_raw_zstd_block + plain)
    assert workspace.read("z") == b"z"
    for archive in (gzip.compress(gzip.compress(plain)), gzip.compress(plain)[:30], b"\x1f"):
        with refused(400, "invalid"):
            api.put(route, archive)

    holes = b"2000000\n" + b"0\n0\n" * 2_000_000
    entry = tarfile.TarInfo("sparse")
    entry.size = len(holes)
    entry.pax_headers = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}
    with refused(413, "too_large", "header"):
        api.put(route, gzip.compress(entry.tobuf(tarfile.PAX_FORMAT) + holes, 1))


@pytest.mark.slow
def test_a_listing_is_bounded_by_the_length_of_its_paths_and_the_log_still_counts(api):
    deep = "/".join(["d" * 250] * 15)
    workspace = Workspace.create(api, {f"{deep}/{n}": b"" for n in range(9000)})
    for route in ("directory?depth=99", "changes"):
        with refused(413, "too_large", "long together"):
            api.get(f"{workspace.route}/{route}")
    (entry,) = workspace.log()
    assert (entry["changed"], len(entry["changes"])) == (9015, 20)


def test_rewritten_folders_count_towards_the_quota(daemon):
    api = daemon.tenant("rewriting", stored_mb=1)
    deep = "/".join("d" * 100)
    workspace = Workspace.create(api, {f"{deep}/a": b"0"})
    with refused(429, "quota_exceeded", "tenant's quota"):
        for contents in (b"1", b"2"):
            workspace.load({f"{deep}/a": contents})
    assert workspace.describe()["stored_bytes"] <= 1 << 20
    api.delete(f"{workspace.route}/file", path=f"{deep}/a")
    assert api.download(f"{workspace.route}/repository")


def test_an_export_is_recorded_before_it_is_whole(api):
    workspace = Workspace.create(api, {"a": bytes(16 << 20)})

    def is_recorded():
        return workspace.name.encode() in api.download("/audit", type="workspace.exported")

    with api.connect() as caller:
        caller.sendall(f"GET /v1{workspace.route}/tree HTTP/1.1\r\nHost: hutch\r\n\r\n".encode())
        wait_until(is_recorded, "the unread export is recorded")


def test_a_kill_in_mid_commit_leaves_whole_versions(daemon, api):
    workspace = Workspace.create(api)

    def tree_of(number):
        return {f"f{i}": b"%d %d" % (number, i) for i in range(20)}

    def keep_writing():
        with suppress(OSError, HTTPException):
            while True:
                workspace.load(tree_of(workspace.version + 1))

    for _ in range(3):
        writer = threading.Thread(target=keep_writing)
        writer.start()
        goal = workspace.version + 2
        wait_until(lambda goal=goal: workspace.version >= goal, "two versions are made")
        daemon.kill()
        writer.join()
        daemon.start()
        assert workspace.version >= goal
    for number in range(1, workspace.version + 1):
        assert workspace.tree(version=number) == tree_of(number)

    directory = daemon.state_dir / "workspaces" / workspace.describe()["id"]
    git("--git-dir", directory, "fsck")
    api.delete(workspace.route)
    wait_until(lambda: not directory.exists(), "its repository is gone")
