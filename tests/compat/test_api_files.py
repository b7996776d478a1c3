"""Files, watches and signed URLs, through the synchronous Python client."""

import io
import random
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from e2b import FilesystemEventType, FileType, NotFoundException, SandboxException

from harness import wait_until


@pytest.mark.parametrize(
    ("raw", "gzip"), [(False, False), (True, False), (True, True)], ids=["form", "raw", "gzip"]
)
def test_bytes_come_back_as_they_were_written(box, folder, gzip, raw):
    data = random.Random(0).randbytes(300_000) + b"\r\n--\r\n"
    path = f"{folder}/new/ré sumé+%20.bin"

    assert box.files.write(path, io.BytesIO(data), gzip=gzip, use_octet_stream=raw).path == path
    assert box.files.read(path, format="bytes", gzip=gzip) == data


def test_several_files_are_written_at_once(box, folder):
    files = {f"{folder}/empty": "", f"{folder}/deep/text": "ünï"}

    written = box.files.write_files([{"path": path, "data": data} for path, data in files.items()])
    assert {entry.path: box.files.read(entry.path) for entry in written} == files


def test_a_relative_path_starts_at_the_users_home(box):
    assert box.files.write("relative", "").path == "/home/user/relative"
    assert box.files.write("relative", "", user="root").path == "/root/relative"
    assert box.files.get_info("/root/relative", user="root").owner == "root"


def test_entries_are_described(box, folder):
    box.commands.run("printf 12345 > file; chmod 640 file; ln -s file link", cwd=folder)

    file = box.files.get_info(f"{folder}/file")
    assert (file.name, file.type, file.size) == ("file", FileType.FILE, 5)
    assert (file.mode, file.permissions) == (0o640, "-rw-r-----")
    assert (file.owner, file.group) == ("user", "user")
    assert abs(file.modified_time - datetime.now(UTC)) < timedelta(minutes=5)
    assert box.files.get_info(f"{folder}/link").symlink_target.endswith("file")


def test_directories_are_made_listed_moved_and_removed(box, folder):
    def paths(depth):
        return [entry.path.removeprefix(folder) for entry in box.files.list(folder, depth=depth)]

    assert box.files.make_dir(f"{folder}/a/b/c")
    assert not box.files.make_dir(f"{folder}/a")
    assert paths(2) == ["/a", "/a/b"]
    assert box.files.rename(f"{folder}/a", f"{folder}/z").type == FileType.DIR
    assert paths(3) == ["/z", "/z/b", "/z/b/c"]
    box.files.remove(f"{folder}/z")
    assert not box.files.exists(f"{folder}/z")


@pytest.mark.parametrize("operation", ["read", "get_info", "list", "watch_dir"])
def test_a_missing_path_is_not_found(box, operation):
    with pytest.raises(NotFoundException, match="/no/such"):
        getattr(box.files, operation)("/no/such")


def test_a_watch_reports_changes_below_it_until_it_is_stopped(box, folder):
    box.files.make_dir(f"{folder}/below")
    watch = box.files.watch_dir(folder, recursive=True)
    seen = set()

    def saw_removal():
        seen.update((event.name, event.type) for event in watch.get_new_events())
        return ("below/file", FilesystemEventType.REMOVE) in seen

    box.commands.run("echo text > below/file; rm below/file", cwd=folder)
    wait_until(saw_removal, "the removal is reported")
    assert ("below/file", FilesystemEventType.CREATE) in seen
    assert ("below/file", FilesystemEventType.WRITE) in seen
    watch.stop()
    with pytest.raises(SandboxException):
        watch.get_new_events()


def test_signed_urls_need_no_key(box, folder):
    path = f"{folder}/signed"

    httpx.post(box.upload_url(path), files={"file": b"by URL"}).raise_for_status()
    assert httpx.get(box.download_url(path, use_signature_expiration=600)).content == b"by URL"


def test_a_signature_is_good_for_one_path_one_direction_and_a_time(box, folder):
    for name in ("public", "secret"):
        box.files.write(f"{folder}/{name}", name)
    url = box.download_url(f"{folder}/public")
    expired = box.download_url(f"{folder}/public", use_signature_expiration=-60)

    assert httpx.get(url.replace("public", "secret")).is_error
    assert httpx.post(url, files={"file": b"overwritten"}).is_error
    assert httpx.get(expired).is_error
    assert httpx.get(url).text == "public"
