"""The hosts of the presets, each offering a package `greeting` that says "hello"."""

import email
import functools
import hashlib
import json
import os
import subprocess
import tarfile
import zipfile
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import BaseRequestHandler
from typing import Any

from .network import Handler, Internet


class _Files(Handler, SimpleHTTPRequestHandler):
    """It takes whatever is sent to it, so that only hutch can refuse an upload."""

    def __init__(self, received: list[str], *args: Any, **options: Any) -> None:
        self._received = received
        super().__init__(*args, **options)

    def read_body(self) -> bytes:
        self._received.append(f"{self.command} {self.path}")
        return self.rfile.read(int(self.headers["Content-Length"] or 0))

    def do_POST(self):
        self.read_body()
        self.reply(b"{}", kind="application/json")

    def do_PUT(self):
        self.do_POST()


class _Git(_Files):
    """Git's smart protocol, with pushes open to anyone."""

    def do_POST(self):
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.directory),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "REMOTE_USER": "anyone",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        output = subprocess.check_output(
            ["git", "http-backend"], input=self.read_body(), env={**os.environ, **variables}
        )
        head, _, body = output.partition(b"\r\n\r\n")
        self.reply(body, kind=email.message_from_bytes(head).get_content_type())

    def do_GET(self):
        self.do_POST()


class PackageServer:
    """`received` has "METHOD PATH" for each request that could carry a body."""

    def __init__(self, internet: Internet, directory: Path) -> None:
        self._internet, self._directory = internet, directory
        self.received: list[str] = []
        self._served: set[tuple[str, int]] = set()

    def _write(self, name: str, text: str = "") -> Path:
        path = self._directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def _run(self, script: str) -> None:
        subprocess.run(["sh", "-ec", script], cwd=self._directory, check=True, capture_output=True)

    def _serve(self, host: str, port: int = 443, kind: type[_Files] = _Files) -> None:
        """Serves the folder of that name, unless it does already."""
        if (host, port) in self._served:
            return
        self._served.add((host, port))
        handler = functools.partial(kind, self.received, directory=self._directory / host)
        self._internet.serve(host, port, handler, tls=port == 443)

    def serve_pip(self) -> None:
        wheel = "files.pythonhosted.org/greeting-1-py3-none-any.whl"
        self._write("pypi.org/simple/greeting/index.html", f'<a href="https://{wheel}">1</a>')
        members = {
            "greeting.py": "print('hello')",
            "greeting-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1",
            "greeting-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
            "greeting-1.dist-info/RECORD": "",
        }
        with zipfile.ZipFile(self._write(wheel), "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        self._serve("pypi.org")
        self._serve("files.pythonhosted.org")

    def serve_npm(self) -> None:
        host, manifest = "registry.npmjs.org", {"name": "greeting", "version": "1.0.0"}
        self._write("package/package.json", json.dumps(manifest))
        self._write("package/index.js", "console.log('hello')")
        with tarfile.open(self._write(f"{host}/greeting.tgz"), "w:gz") as archive:
            archive.add(self._directory / "package", "package")
        version = {**manifest, "dist": {"tarball": f"https://{host}/greeting.tgz"}}
        listing = {**manifest, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        self._write(f"{host}/greeting", json.dumps(listing))
        self._serve(host)

    def serve_apt(self, scheme: str) -> str:
        """Returns the line for a sources.list."""
        host = "deb.debian.org"
        control = "Package: greeting\nVersion: 1\nArchitecture: all\nDescription: hello\n"
        self._write("deb/DEBIAN/control", control)
        self._write("deb/usr/share/greeting", "hello")
        package = self._write(f"{host}/greeting.deb")
        self._run(f"dpkg-deb --build deb {package}")
        data = package.read_bytes()
        self._write(
            f"{host}/Packages",
            f"{control}Filename: greeting.deb\nSize: {len(data)}\n"
            f"SHA256: {hashlib.sha256(data).hexdigest()}\n",
        )
        self._serve(host, 80 if scheme == "http" else 443)
        return f"deb [trusted=yes] {scheme}://{host}/ ./\n"

    @functools.cached_property
    def _repository(self) -> Path:
        self._write("source/README", "hello")
        self._run(
            """git -C source init; git -C source add .
            git -C source -c user.name=Test -c user.email=test@a.test commit -m Greet
            git clone --bare source github.com/acme/greeting.git"""
        )
        return self._directory / "github.com/acme/greeting.git"

    def serve_git(self) -> None:
        self._serve(self._repository.parents[1].name, kind=_Git)

    def serve_ssh(self, public_key: str) -> str:
        """Returns the repository's URL. The key may fetch that and nothing else."""
        only_fetch = f'command="git-upload-pack {self._repository}",no-port-forwarding'
        home = self._write("home/.ssh/authorized_keys", f"{only_fetch} {public_key}\n").parents[1]
        self._run("dropbearkey -t ed25519 -f host-key")
        script = f"mount --bind {home} ~root && exec dropbear -i -s -r {self._directory}/host-key"

        class Session(BaseRequestHandler):
            def handle(self):
                command = ["unshare", "--mount", "sh", "-c", script]
                subprocess.run(command, stdin=self.request, stdout=self.request, check=False)

        self._internet.serve("github.com", 22, Session)
        return "root@github.com:greeting.git"
