"""Snapshots that travel, that are damaged, or that this host cannot restore."""

import json
import os
import random

import pytest
from guest import RAM, SMALL, Echo, mark, marks

from harness import refused

ZSTD_MAGIC = bytes.fromhex("28b52ffd")


def _directory(daemon, snapshot):
    return daemon.state_dir / "snapshots" / snapshot


def _replace(path, content):
    """Files may be hard links that other snapshots share, so none is changed in place."""
    path.unlink()
    path.write_bytes(content)


@pytest.fixture(scope="module")
def exported(shared_daemon):
    """An exported snapshot with a mark and a running Echo."""
    sandbox = shared_daemon.create(**SMALL)
    echo = Echo(sandbox)
    mark(sandbox, "travelled")
    route = f"/snapshots/{sandbox.snapshot()['id']}"
    archive = shared_daemon.api.download(f"{route}/export")
    shared_daemon.api.delete(route)
    sandbox.remove()
    return archive, echo


def test_an_export_is_one_zstd_file_that_restores_under_another_daemon(new_daemon, exported):
    archive, echo = exported
    assert archive.startswith(ZSTD_MAGIC)
    other = new_daemon()
    assert other.api.post("/snapshots/import", archive, name="arrived")["name"] == "arrived"
    sandbox = other.create_from("arrived")
    assert marks(sandbox) == ["travelled"]
    echo.assert_answers(sandbox, "hello", 1)
    sandbox.pause()
    sandbox.resume()
    assert marks(sandbox) == ["travelled"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda archive: archive[: len(archive) // 2],
        lambda archive: archive[:-1],
        lambda archive: archive[:-50_000] + bytes([archive[-50_000] ^ 1]) + archive[-49_999:],
        lambda archive: random.Random(1).randbytes(10_000),
    ],
    ids=["cut in half", "last byte missing", "one bit flipped", "not an export"],
)
def test_a_spoilt_export_is_refused_and_leaves_nothing(sole_daemon, exported, spoil):
    with refused(422, "damaged"):
        sole_daemon.api.post("/snapshots/import", spoil(exported[0]))
    assert sole_daemon.api.get("/snapshots") == []
    assert sole_daemon.snapshot_dirs() == []


@pytest.mark.parametrize("damage", ["truncated", "missing"])
def test_a_snapshot_with_a_damaged_file_is_reported_and_never_booted(sole_daemon, exported, damage):
    snapshot = sole_daemon.api.post("/snapshots/import", exported[0])["id"]
    for path in sorted(_directory(sole_daemon, snapshot).iterdir()):
        if (damage, path.name) == ("missing", "root.erofs"):
            continue  # The daemon links the template's image anew.
        whole = path.rename(sole_daemon.directory / "whole")
        if damage == "truncated":
            path.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
        with refused(422, "damaged", path.name):
            sole_daemon.create_from(snapshot)
        assert sole_daemon.qemu_pids() == set()
        os.replace(whole, path)
    assert marks(sole_daemon.create_from(snapshot)) == ["travelled"]


def test_a_paused_sandbox_with_damaged_memory_is_kept_and_can_boot_cold(sole_daemon):
    sandbox = sole_daemon.create()
    mark(sandbox, "kept")
    sandbox.pause()
    (directory,) = sole_daemon.snapshot_dirs()
    _replace(directory / "devices", b"cut")
    with refused(422, "damaged", "devices"):
        sandbox.resume()
    assert sandbox.state == "paused"
    sandbox.resume(cold=True)
    assert sandbox.read("marks") == b"kept\n"


@pytest.mark.parametrize(
    ("member", "value", "named"),
    [
        ("accelerator", {"tcg": "kvm", "kvm": "tcg"}.get, "(?i)kvm"),
        ("qemu_version", lambda _: "99.0.0", r"99\.0"),
        ("cpu", lambda cpu: {**cpu, "vendor": "Imaginary"}, "CPU.*Imaginary"),
    ],
    ids=["accelerator", "QEMU", "CPU"],
)
def test_an_incompatible_snapshot_is_named_kept_and_boots_cold(
    daemon, api, exported, member, value, named
):
    foreign = api.post("/snapshots/import", exported[0])["id"]
    manifest_path = _directory(daemon, foreign) / "snapshot.json"
    manifest = json.loads(manifest_path.read_text())
    _replace(manifest_path, json.dumps({**manifest, member: value(manifest[member])}).encode())

    snapshot = api.post("/snapshots/import", api.download(f"/snapshots/{foreign}/export"))
    assert snapshot["incompatible"]
    with refused(422, "incompatible", named):
        daemon.create_from(snapshot["id"])
    sandbox = daemon.create_from(snapshot["id"], cold=True)
    assert sandbox.read("marks") == b"travelled\n"
    assert not sandbox.succeeds(f"test -e {RAM}/marks")


def test_a_paused_sandbox_outlives_the_kernel_and_template_that_it_came_from(sole_daemon, tmp_path):
    sandbox = sole_daemon.create()
    mark(sandbox, "kept")
    sandbox.pause()
    cache = sole_daemon.settings["cache_dir"]
    (tmp_path / "kernel").mkdir()
    for path in (cache / "kernel").iterdir():
        (tmp_path / "kernel" / path.name).write_bytes(path.read_bytes() + bytes(4096))
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/tiny").symlink_to(cache / "templates/base")
    sole_daemon.restart(cache_dir=tmp_path)
    sandbox.resume()
    assert marks(sandbox) == ["kept"]
    assert not sandbox.succeeds("which python3")
