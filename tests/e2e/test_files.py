"""The files API."""

import io
import json
import random
import tarfile

import pytest
from guest import MB

from harness import refused


@pytest.mark.parametrize("size", [0, 1, 65536, 3 * MB + 1])
def test_a_file_is_read_back_as_it_was_written(box, size):
    data = random.Random(size).randbytes(size)
    assert box.write("data", data)["size"] == size
    assert box.read("/home/user/data") == data


def test_a_write_makes_missing_parents_and_sets_mode_and_owner(box):
    entry = box.write("new/parents/script", b"#!/bin/sh\necho ran\n", mode="750")
    assert (entry["path"], entry["mode"]) == ("/home/user/new/parents/script", 0o750)
    assert box.run("stat -c %U new new/parents new/parents/script").split() == ["user"] * 3
    assert box.run(["new/parents/script"]) == "ran"


def test_a_write_keeps_the_file_that_links_point_to(box):
    box.run("echo a longer text > linked; ln linked link")
    box.write("linked", b"new")
    assert box.read("link") == b"new"


@pytest.mark.parametrize("name", ["two words", "größe€", "a&b=c?d#e%20+", "line\nbreak", "-rf"])
def test_a_file_may_have_any_name(box, name):
    box.write(f"names/{name}", b"found")
    assert box.run(["cat", f"names/{name}"]) == "found"
    assert name in [entry["name"] for entry in box.api.get(f"{box.route}/directory", path="names")]


def test_a_name_that_is_not_utf8_leaves_a_listing_valid_json(box):
    box.run(r"mkdir latin; touch latin/$(printf 'caf\351')")
    (entry,) = json.loads(box.api.download(f"{box.route}/directory", path="latin").decode())
    assert entry["name"].startswith("caf")


def test_stat_describes_a_symlink_and_its_target(box):
    box.run("ln -s /etc good; ln -s /nowhere dangling")
    good, dangling = box.stat("good"), box.stat("dangling")
    assert (good["type"], good["target"], good["target_type"]) == ("symlink", "/etc", "directory")
    assert dangling["target"] == "/nowhere"
    assert "target_type" not in dangling


def test_a_listing_is_sorted_and_goes_as_deep_as_asked(box):
    box.run("mkdir -p list/b/deep; touch list/c list/a list/b/deep/file")

    def paths(**query):
        entries = box.api.get(f"{box.route}/directory", path="list", **query)
        return [entry["path"].removeprefix("/home/user/list/") for entry in entries]

    assert paths() == ["a", "b", "c"]
    assert paths(depth=2) == ["a", "b", "b/deep", "c"]


def test_a_listing_longer_than_one_message_is_whole(box):
    box.run("mkdir /dev/shm/many; cd /dev/shm/many; seq 3000 | xargs touch")
    assert len(box.api.get(f"{box.route}/directory", path="/dev/shm/many")) == 3000


def test_directories_are_made_moved_and_removed(box):
    api, route = box.api, box.route
    assert api.post(f"{route}/directory", path="made/inner")["type"] == "directory"
    with refused(409, "exists", "made"):
        api.post(f"{route}/directory", path="made")
    assert api.post(f"{route}/move", path="made", to="moved/here")["name"] == "here"
    with refused(404, "not_found", "made"):
        box.stat("made")
    api.delete(f"{route}/file", path="moved", recursive=True)
    assert not box.succeeds("test -e moved")


def test_removing_a_tree_does_not_follow_its_links(box):
    box.run("mkdir kept doomed; touch kept/file; ln -s ../kept doomed/link")
    box.api.delete(f"{box.route}/file", path="doomed", recursive=True)
    assert box.run("ls kept") == "file"


def test_files_are_touched_with_the_users_rights(box):
    with refused(403, "denied", "/etc/passwd"):
        box.write("/etc/passwd", b"")
    assert box.write("/root/secret", b"key", user="root", mode="600")["owner"] == "root"
    with refused(403, "denied", "/root/secret"):
        box.read("/root/secret")
    assert box.read("secret", user="root") == b"key"


def test_a_path_of_the_wrong_kind_is_named(box):
    box.run("mkfifo fifo")
    with refused(404, "not_found", "missing"):
        box.read("missing")
    with refused(400, "invalid", "/etc"):
        box.read("/etc")
    with refused(400, "invalid", "fifo"):
        box.read("fifo")
    with refused(400, "invalid", "passwd"):
        box.api.get(f"{box.route}/directory", path="/etc/passwd")


def test_a_tree_comes_out_and_goes_in_with_modes_and_symlinks(box):
    box.run("mkdir -p tree/empty; echo hi > tree/run; chmod 751 tree/run; ln -s run tree/link")
    archive = box.api.download(f"{box.route}/tree", path="tree", name="copy")
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert sorted(tar.getnames()) == ["copy", "copy/empty", "copy/link", "copy/run"]
    box.api.put(f"{box.route}/tree", archive, path="unpacked")
    script = "cd unpacked/copy; stat -c '%a %U' run; readlink link; cat link; ls -d empty"
    assert box.run(script).split() == ["751", "user", "run", "hi", "empty"]


def test_something_that_is_not_an_archive_is_refused(box):
    with refused(400, "invalid"):
        box.api.put(f"{box.route}/tree", b"not a tar archive" * 100, path="junk")


def test_a_recursive_watch_follows_new_directories(box):
    box.run("mkdir watched")
    with box.api.open("GET", f"{box.route}/watch", path="watched", recursive=True) as response:
        events = map(json.loads, response)
        assert "watching" in next(events)

        def assert_reports(script, event, path):
            box.run(script, cwd="/home/user/watched")
            assert {"event": event, "path": path} in events

        assert_reports("mkdir sub", "create", "sub")
        assert_reports("touch sub/a", "create", "sub/a")
        assert_reports("echo text >> sub/a", "write", "sub/a")
        assert_reports("chmod 600 sub/a", "chmod", "sub/a")
        assert_reports("mv sub/a sub/b", "rename", "sub/a")
        assert_reports("rm sub/b", "remove", "sub/b")


def test_changes_are_listed_against_the_template(fresh):
    assert fresh.api.get(f"{fresh.route}/changes") == []
    fresh.run("touch /home/user/new; echo >> /etc/passwd; rm /usr/bin/vi", user="root")
    changes = {entry["path"]: entry["change"] for entry in fresh.api.get(f"{fresh.route}/changes")}
    assert changes == {
        "/home/user/new": "added",
        "/etc/passwd": "modified",
        "/usr/bin/vi": "deleted",
    }
