"""A real registry on loopback: Debian's docker-registry."""

import json
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .images import skopeo, write_layout
from .wait import wait_until

USERNAME, PASSWORD = "ada", "open sesame"
BCRYPT = "$2b$04$makRBBEtAtqWxOz1ROocJ.mtlUNjGg4TkBslCaYDHthIiAsO10s72"  # of PASSWORD


class Registry:
    def __init__(self, directory, address):
        self.directory = directory
        self.address = address

    def push(self, name, image):
        """Returns the image's reference."""
        with tempfile.TemporaryDirectory(dir=self.directory) as scratch:
            layout = write_layout(Path(scratch), image=image)
            skopeo(
                *("copy", "--all", "--preserve-digests", "--dest-tls-verify=false"),
                f"--dest-creds={USERNAME}:{PASSWORD}",
                f"oci:{layout}:image",
                f"docker://{self.address}/{name}",
            )
        return f"{self.address}/{name}"


@contextmanager
def temporary_registry(*, private=False):
    """A private one wants USERNAME and PASSWORD."""
    with tempfile.TemporaryDirectory(prefix="hutch-registry-", dir="/var/tmp") as name:
        directory, log = Path(name), Path(name) / "log"
        settings = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(directory / "storage")}},
            "http": {"addr": "127.0.0.1:0"},
        }
        if private:
            (directory / "users").write_text(f"{USERNAME}:{BCRYPT}\n")
            settings["auth"] = {"htpasswd": {"realm": "test", "path": str(directory / "users")}}
        (directory / "settings.yml").write_text(json.dumps(settings))
        command = ["docker-registry", "serve", directory / "settings.yml"]
        with (
            log.open("wb") as output,
            subprocess.Popen(command, stdout=output, stderr=output) as server,
        ):
            try:
                found = wait_until(
                    lambda: re.search(r"listening on ([\d.:]+)", log.read_text()),
                    "the registry listens",
                )
                yield Registry(directory, found[1])
            finally:
                server.kill()
