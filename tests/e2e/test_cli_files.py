"""`hutch cp`, `diff` and `watch`."""

import os
import re


def _describe_tree(top):
    return {
        path.relative_to(top): os.readlink(path)
        if path.is_symlink()
        else (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in top.rglob("*")
    }


def test_a_tree_goes_in_and_comes_out_with_its_modes_links_and_names(hutch, box, tmp_path):
    tree = tmp_path / "tree"
    (tree / "src/empty").mkdir(parents=True)
    for name in ("two words", "größe", os.fsdecode(b"caf\xe9"), "long" * 60, "script"):
        (tree / "src" / name).write_bytes(os.fsencode(name))
    (tree / "src/script").chmod(0o750)
    (tree / "relative").symlink_to("src/script")
    (tree / "absolute").symlink_to("/etc/shadow")
    hutch.ok("cp", tree, f"{box.id}:tree")
    assert box.run("find tree ! -user user") == ""
    hutch.ok("cp", f"{box.id}:tree", tmp_path / "back")
    assert _describe_tree(tmp_path / "back") == _describe_tree(tree)


def test_a_copy_lands_inside_a_directory_and_else_takes_the_name(hutch, box, tmp_path):
    (tmp_path / "file").write_text("text")
    for target in ("/tmp", "renamed", "made/"):
        hutch.ok("cp", tmp_path / "file", f"{box.id}:{target}")
    assert box.run("cat /tmp/file renamed made/file") == "text" * 3
    hutch.ok("cp", f"{box.id}:renamed", tmp_path)
    assert (tmp_path / "renamed").read_text() == "text"


def test_a_dash_is_standard_input_or_output(hutch, box):
    hutch.ok("cp", "-", f"{box.id}:piped", stdin=b"\0\xff")
    assert hutch("cp", f"{box.id}:piped", "-").stdout == b"\0\xff"


def test_a_failed_copy_names_the_file_and_leaves_the_destination_alone(hutch, box, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("kept")
    for source, target, named in [
        (f"{box.id}:missing", precious, "missing"),
        (tmp_path / "absent", f"{box.id}:file", "absent"),
        (precious, f"{box.id}:/etc/forbidden", "forbidden"),
    ]:
        result = hutch("cp", source, target)
        assert result.status == 125
        assert named in result.stderr
    assert precious.read_text() == "kept"


def test_diff_lists_what_changed(hutch, fresh):
    fresh.run("touch new")
    assert re.search(r"added\s+/home/user/new", hutch.ok("diff", fresh.id))
    assert {"change": "added", "path": "/home/user/new"} in hutch.json("diff", "--json", fresh.id)


def test_watch_prints_changes_as_they_happen_and_fails_when_the_sandbox_ends(hutch, fresh):
    fresh.run("mkdir -p project/src")
    with hutch.spawn("watch", fresh.id, "project") as client:
        assert b"watching" in client.stderr.readline()
        fresh.run("touch project/src/new")
        assert client.stdout.readline().split() == [b"create", b"src/new"]
        fresh.remove()
        assert client.wait() == 125


def test_files_that_lie_about_their_size_come_out_with_their_contents(hutch, box, tmp_path):
    for path in "/proc/meminfo", "/proc/sys/kernel/random", "/sys/devices/system/cpu/online":
        hutch.ok("cp", f"{box.id}:{path}", tmp_path)
    assert (tmp_path / "meminfo").read_text().startswith("MemTotal:")
    assert (tmp_path / "online").read_text() == "0-1\n"
    assert (tmp_path / "random/boot_id").read_bytes() == box.read("/proc/sys/kernel/random/boot_id")
    assert len((tmp_path / "random/boot_id").read_text()) == 37
