"""Copying out writes nothing outside the destination, whatever archive the guest sends.

A fake daemon sends the archives, since the real agent never would.
"""

import io
import json
import socketserver
import stat
import tarfile
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import Cli


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path.endswith("/tree"):
            body = self.server.archive(parse_qs(url.query).get("name", ["loot"])[0])
        else:
            body = json.dumps({"name": "loot", "path": "/loot", "type": "directory"}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _pack(entries, **places):
    """An entry is a type, a name and perhaps a link's target, with {top} and {outside} in them."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for kind, name, *target in [(tarfile.DIRTYPE, "{top}"), *entries]:
            info = tarfile.TarInfo(name.format(**places))
            info.type, info.mode = kind, 0o6777
            info.linkname = "".join(target).format(**places)
            info.size = 5 if kind == tarfile.REGTYPE else 0
            tar.addfile(info, io.BytesIO(b"owned"))
    return buffer.getvalue()


@pytest.fixture
def outside(tmp_path):
    directory = tmp_path / "outside"
    directory.mkdir(mode=0o700)
    (directory / "victim").write_text("untouched")
    return directory


@pytest.fixture
def copy_out(tmp_path, outside):
    """Copies an archive of these entries to tmp_path/copy."""
    with socketserver.UnixStreamServer(str(tmp_path / "socket"), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def copy(entries):
            server.archive = lambda top: _pack(entries, top=top, outside=outside)
            return Cli(tmp_path / "socket")("cp", "box:/loot", tmp_path / "copy")

        yield copy
        server.shutdown()


FILE, DIRECTORY = tarfile.REGTYPE, tarfile.DIRTYPE
SYMLINK, HARD_LINK = tarfile.SYMTYPE, tarfile.LNKTYPE

ATTACKS = {
    "parent": [(FILE, "{top}/../outside/victim")],
    "absolute": [(FILE, "{outside}/victim")],
    "sibling": [(FILE, "outside/victim")],
    "sibling with the same prefix": [(FILE, "{top}-2")],
    "through a symlink": [(SYMLINK, "{top}/link", "{outside}"), (FILE, "{top}/link/victim")],
    "relative symlink": [(SYMLINK, "{top}/link", "../outside"), (FILE, "{top}/link/new")],
    "onto a symlink": [(SYMLINK, "{top}/link", "{outside}/victim"), (FILE, "{top}/link")],
    "mode through a symlink": [(SYMLINK, "{top}/link", "{outside}"), (DIRECTORY, "{top}/link")],
    "directory swapped": [(DIRECTORY, "{top}/dir"), (SYMLINK, "{top}/dir", "{outside}")],
    "top swapped": [(SYMLINK, "{top}", "{outside}"), (FILE, "{top}/victim")],
    "absolute hard link": [(HARD_LINK, "{top}/link", "{outside}/victim"), (FILE, "{top}/link")],
    "sibling hard link": [(HARD_LINK, "{top}/link", "outside/victim")],
    "hard link through a symlink": [
        (SYMLINK, "{top}/link", "{outside}"),
        (HARD_LINK, "{top}/hard", "{top}/link/victim"),
    ],
}


def test_a_harmless_archive_is_unpacked(copy_out, tmp_path):
    assert copy_out([(FILE, "{top}/file")]).status == 0
    assert (tmp_path / "copy/file").read_text() == "owned"


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_archive_changes_nothing_outside_the_destination(copy_out, tmp_path, outside, attack):
    def survey():
        stats = {path.name: path.stat() for path in (outside, *outside.iterdir())}
        return {n: (s.st_mode, s.st_size, s.st_nlink, s.st_mtime_ns) for n, s in stats.items()}

    before = survey()
    assert copy_out(ATTACKS[attack]).status in (0, 125)
    assert survey() == before
    assert {path.name for path in tmp_path.iterdir()} <= {"copy", "outside", "socket"}


def test_an_archive_makes_no_device_and_no_set_id_file(copy_out, tmp_path):
    copy_out([(FILE, "{top}/file"), (tarfile.CHRTYPE, "{top}/device")])
    assert not (tmp_path / "copy/file").stat().st_mode & (stat.S_ISUID | stat.S_ISGID)
    assert not (tmp_path / "copy/device").exists()
