"""The hosts of the presets, each offering a package `greeting` that says "hello"."""

import functools
import hashlib
import json
import subprocess
import tarfile
import zipfile
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import BaseRequestHandler

from .network import Handler, Internet


class _Files(Handler, SimpleHTTPRequestHandler):
    pass


class PackageServer:
    def __init__(self, internet: Internet, directory: Path) -> None:
        self._internet, self._directory = internet, directory

    def _write(self, name: str, text: str = "") -> Path:
        path = self._directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def _run(self, script: str) -> None:
        subprocess.run(["sh", "-ec", script], cwd=self._directory, check=True, capture_output=True)

    def _serve(self, host: str, port: int = 443) -> None:
        """Serves the folder of that name."""
        handler = functools.partial(_Files, directory=self._directory / host)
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

    def serve_apt(self) -> str:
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
        self._serve(host, 80)
        return f"deb [trusted=yes] http://{host}/ ./\n"

    @functools.cached_property
    def _repository(self) -> Path:
        self._write("source/README", "hello")
        self._run(
            """git -C source init; git -C source add .
            git -C source -c user.name=Test -c user.email=test@a.test commit -m Greet
            git clone --bare source github.com/greeting.git
            git -C github.com/greeting.git update-server-info"""
        )
        return self._directory / "github.com/greeting.git"

    def serve_git(self) -> None:
        self._serve(self._repository.parent.name)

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
