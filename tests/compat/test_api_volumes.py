"""E2B's volumes, which are workspaces."""

import pytest
from e2b import NotFoundException, Sandbox, Volume, VolumeException

from harness.workspace import Workspace, key_id


def test_a_volume_is_made_filled_read_and_destroyed():
    volume = Volume.create("filled")
    assert volume.volume_id in [entry.volume_id for entry in Volume.list()]
    volume = Volume.connect(volume.volume_id)

    with pytest.raises(NotFoundException):
        volume.make_dir("/a/b")
    assert volume.make_dir("/a/b", force=True).type.value == "directory"
    written = volume.write_file("/a/f", "text", mode=0o600, uid=5, gid=6)
    assert (written.path, written.size, written.mode, written.uid) == ("/a/f", 4, 0o600, 5)
    with pytest.raises(VolumeException, match="exists"):
        volume.write_file("/a/f", "again", force=False)
    volume.write_file("/a/f", bytes(range(256)) * 1000, force=True)
    volume.write_file("/empty", "")
    assert volume.read_file("/a/f", format="bytes") == bytes(range(256)) * 1000
    assert volume.read_file("/empty") == ""
    assert volume.update_metadata("/a/f", mode=0o755).gid == 6
    assert [entry.path for entry in volume.list("/a")] == ["/a/b", "/a/f"]
    assert len(volume.list("/", depth=2)) == 4

    volume.remove("/a")
    assert not volume.exists("/a/f")
    with pytest.raises(NotFoundException):
        volume.remove("/a")
    assert Volume.destroy(volume.volume_id)
    assert not Volume.destroy(volume.volume_id)


def test_a_token_opens_one_volume_with_its_keys_grants_while_the_key_lasts(daemon, remote):
    own, other = Volume.create("opened"), Volume.create("closed")
    own.write_file("/secret", "s")
    own.write_file("/public", "p")
    second = daemon.tenant("customer")
    Workspace(remote, "opened").grant(second, "none", "secret")

    limited = Volume.connect(own.volume_id, api_key=second.key)
    assert [entry.name for entry in limited.list("/")] == ["public"]
    with pytest.raises(Exception, match="opens no such volume"):
        other.list("/", token=limited.token)
    daemon.api.delete(f"/keys/{key_id(second)}")
    with pytest.raises(Exception, match="opens no such volume"):
        limited.list("/")


def test_a_sandbox_mounts_several_volumes():
    data, results = Volume.create("data"), Volume.create("results")
    data.write_file("/in", "question")
    mounts = {"/mnt/data": data, "/home/user/out": "results"}
    with Sandbox.create("tiny", volume_mounts=mounts) as sandbox:
        assert {mount["name"] for mount in sandbox.get_info().volume_mounts} == {"data", "results"}
        assert sandbox.files.read("/mnt/data/in") == "question"
        sandbox.files.write("/home/user/out/answer", "42")
    assert results.read_file("/answer") == "42"
