"""One hutchd, with a state directory and a socket of its own."""

import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import process, templates
from .api import Api, Json, RemoteApi
from .cli import Cli
from .paths import BUILD, CACHE
from .sandbox import Sandbox
from .wait import WAIT_TIMEOUT, wait_until

LAUNCHERS = ("direct", "libvirt")

# A pool costs a boot and keeps the host busy, so those who want one ask for it.
DEFAULT_SETTINGS = {
    "cache_dir": CACHE,
    "pool_size": 0,
    "pool_templates": "tiny",
    "launcher": os.environ.get("HUTCH_LAUNCHER"),
}

# Those that have been started, and not closed since.
open_daemons: set["Daemon"] = set()


class Daemon:
    """`settings` become flags at each start: `pool_size=2` is `--pool-size 2`.

    A setting of None is left out. `build` is the directory with hutchd. A daemon starts with the
    template snapshots that earlier ones made, unless `boots_templates` is set.
    """

    def __init__(
        self, directory: Path, *, boots_templates: bool = False, **settings: object
    ) -> None:
        self.build = BUILD
        self.boots_templates = boots_templates
        self.directory = directory
        self.log_path = directory / "hutchd.log"
        self.socket = directory / "hutch.sock"
        self.settings = {
            **DEFAULT_SETTINGS,
            "state_dir": directory / "state",
            "socket": self.socket,
            **settings,
        }
        self.api = Api(self.socket)
        self.cli = Cli(self.socket)
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def state_dir(self) -> Path:
        return Path(str(self.settings["state_dir"]))

    @property
    def run_dir(self) -> Path:
        digest = hashlib.sha256(os.fsencode(self.state_dir.resolve())).hexdigest()
        return Path("/run/hutch", digest[:12])

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def command(self, **overrides: object) -> list[str]:
        words = [str(self.build / "hutchd")]
        for key, value in {**self.settings, **overrides}.items():
            if value is not None:
                words += ["--" + key.replace("_", "-"), str(value)]
        return words

    # The process

    def start(self, wrapper: Sequence[str] = ()) -> None:
        """Returns once the daemon answers. A `wrapper` must exec the command that follows it."""
        assert not self.running
        self._provide_templates()
        with self.log_path.open("ab") as log:
            self._process = subprocess.Popen(
                [*wrapper, *self.command()], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        open_daemons.add(self)
        wait_until(self._answers, "hutchd answers")

    def _answers(self) -> bool:
        assert self.running, f"hutchd has exited:\n{self.log[-2000:]}"
        try:
            return bool(self.api.get("/ping"))
        except OSError:
            return False

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Returns the exit status. Sandboxes go on running."""
        assert self._process is not None
        self._process.send_signal(number)
        try:
            return self._process.wait(WAIT_TIMEOUT)
        finally:
            self._process.kill()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, **settings: object) -> None:
        if self.running:
            self.stop()
        self.settings.update(settings)
        self.start()

    def close(self) -> None:
        """Leaves no daemon and no guest, whatever state they are in."""
        try:
            self.offer_template_snapshots()
            if not self.running and (self.qemu_pids() or self.isolate_dirs()):
                self.start()
            if self.running:
                for sandbox in self.sandboxes():
                    sandbox.discard()
                assert self.stop() == 0, f"hutchd did not stop cleanly:\n{self.log[-2000:]}"
        finally:
            open_daemons.discard(self)
            if self.running:
                self.kill()
            for pid in self.qemu_pids() | self.workerd_pids():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            shutil.rmtree(self.run_dir, ignore_errors=True)
            for record in self.run_dir.parent.glob(f"jails/{self.run_dir.name}-*"):
                record.unlink(missing_ok=True)

    # Templates

    @property
    def _shares_templates(self) -> bool:
        """Not with another build, nor in the directory of another user."""
        return self.build == BUILD and self.directory.stat().st_uid == os.geteuid()

    def _provide_templates(self) -> None:
        if not self._shares_templates:
            return
        if cache_dir := self.settings["cache_dir"]:
            templates.provide_images(self.state_dir, Path(str(cache_dir)))
        if not self.boots_templates and self not in open_daemons:
            templates.provide_snapshots(self.state_dir)

    def offer_template_snapshots(self) -> None:
        if self._shares_templates:
            templates.collect_snapshots(self.state_dir)

    # What it manages

    def create(self, **options: Json) -> Sandbox:
        """A `tiny` sandbox, unless the options say otherwise."""
        if "from" not in options:
            options.setdefault("template", "tiny")
        return self.sandbox(self.api.post("/sandboxes", options)["id"])

    def create_from(self, snapshot: str, **options: Json) -> Sandbox:
        return self.create(**{"from": snapshot}, **options)

    def sandbox(self, sandbox_id: str) -> Sandbox:
        return Sandbox(self.api, sandbox_id)

    def sandboxes(self) -> list[Sandbox]:
        return [self.sandbox(entry["id"]) for entry in self.api.get("/sandboxes")]

    def tenant(self, name: str, **quotas: int) -> RemoteApi:
        """A new key for that tenant. The daemon needs the setting `listen`."""
        self.api.put(f"/tenants/{name}", dict(quotas))
        key = self.api.post("/keys", {"tenant": name})["key"]
        return RemoteApi(self.api.get("/status")["listen"], key)

    def wait_for_pools(self) -> None:
        def full() -> bool:
            pools = self.api.get("/status")["pools"]
            return bool(pools) and all(pool["ready"] == pool["size"] for pool in pools)

        wait_until(full, "the pools are full")

    def wait_for_isolate_pool(self) -> None:
        def full() -> bool:
            pool = self.api.get("/status")["isolate_pool"]
            return bool(pool["ready"] == pool["size"] > 0)

        wait_until(full, "the pool of isolates is full")

    # What it holds on the host

    def qemu_pids(self) -> set[int]:
        """Found on the host, even if the daemon has lost track of them."""
        return {
            pid
            for pid, argv in process.command_lines()
            if Path(argv[0]).name.startswith("qemu-system-")
            and (any(f"{self.run_dir}/" in word for word in argv) or self._has_jailed(pid))
        }

    def workerd_pids(self) -> set[int]:
        """Those of isolates and of the pool, found as `qemu_pids` are."""
        return {
            pid
            for pid, argv in process.command_lines()
            if Path(argv[0]).name == "workerd"
            and any(f"/{self.run_dir.name}/isolates/" in source for source in process.mounted(pid))
        }

    def helper_pids(self) -> set[int]:
        """Its processes besides hutchd, QEMU and workerd. libvirt detaches each hutch-emulator."""
        emulators = {
            pid
            for pid, argv in process.command_lines()
            if argv[0].endswith("/hutch-emulator") and self._has_in_environment(pid)
        }
        return emulators | process.descendants(self.pid) - self.qemu_pids() - self.workerd_pids()

    def _has_in_environment(self, pid: int) -> bool:
        try:
            return os.fsencode(f"{self.run_dir}/") in Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:
            return False

    def _has_jailed(self, pid: int) -> bool:
        """A jail's root is named after the machine's directory."""
        return any(
            source.startswith(f"{self.state_dir}/machines/") for source in process.mounted(pid)
        )

    def files(self) -> list[Path]:
        """All that it stores. os.walk passes over what is removed meanwhile, where rglob raises."""
        return [
            Path(directory, name)
            for root in (self.state_dir, self.run_dir)
            for directory, subdirectories, names in os.walk(root)
            for name in subdirectories + names
        ]

    def machine_dirs(self) -> list[Path]:
        return sorted(self.state_dir.glob("machines/*"))

    def isolate_dirs(self) -> list[Path]:
        return sorted(path for path in self.run_dir.glob("isolates/*") if path.is_dir())

    def machine_dir(self, sandbox: Sandbox) -> Path:
        command_line = Path(f"/proc/{sandbox.qemu_pid}/cmdline").read_text()
        (found,) = [path for path in self.machine_dirs() if f"hutch-{path.name}" in command_line]
        return found

    def snapshot_dirs(self) -> list[Path]:
        """Those of snapshots and paused sandboxes, not of templates."""
        found = self.state_dir.glob("snapshots/*")
        return sorted(path for path in found if not path.name.startswith("template-"))

    def wait_for_machines(self, count: int) -> None:
        """Machines are removed in the background."""
        wait_until(
            lambda: len(self.machine_dirs()) == len(self.qemu_pids()) == count,
            f"there are exactly {count} machine directories and QEMU processes",
        )


@contextmanager
def temporary_daemon(*, start: bool = True, **settings: Any) -> Iterator[Daemon]:
    # /var/tmp is on disk even where /tmp is not, and its path is short enough for a socket.
    with tempfile.TemporaryDirectory(prefix="hutch-", dir="/var/tmp") as directory:
        daemon = Daemon(Path(directory), **settings)
        try:
            if start:
                daemon.start()
            yield daemon
        finally:
            daemon.close()
