"""A host that lacks the guest kernel or QEMU, and serves isolates."""

import re
import subprocess
from pathlib import Path

import pytest
from guest import SMALL

from harness import isolate
from harness.api import refused
from harness.paths import CACHE
from harness.templates import cache_with

(DRIVER,) = Path("/usr/lib").glob("*/libvirt/connection-driver/libvirt_driver_qemu.so")
ONLY_ISOLATES = "this host runs only isolates"


def hiding(path):
    """A wrapper under which hutchd finds that directory empty."""
    script = 'mount -t tmpfs -o mode=755 hidden "$0" && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, str(path)]


def findings(daemon):
    return {check["check"]: check for check in daemon.cli.json("doctor", "--json")}


def test_a_host_with_only_the_template_isolate_serves_it_to_the_network(new_daemon, tmp_path):
    cache = cache_with(tmp_path / "cache", "isolate")
    (cache / "kernel").unlink()
    # The address is public only in name: the daemon's network namespace has no way out.
    daemon = new_daemon(start=False, cache_dir=cache, listen="0.0.0.0:0", pool_size=2)
    daemon.start(["unshare", "--net", "env", "PATH=/nowhere"])

    assert isolate.run(daemon.api, {"main.ts": "console.log(6 * (7 as number))"}).text == "42"
    assert re.search(f"{ONLY_ISOLATES}.*quickstart", daemon.cli("run", "--", "true").stderr)
    assert daemon.api.get("/status")["accelerator"] == "none"
    assert [entry["name"] for entry in daemon.api.get("/templates")] == ["isolate"]
    statuses = {name: check["status"] for name, check in findings(daemon).items()}
    assert statuses["machines"] == "warning" and "guest" not in statuses
    assert statuses["templates"] == statuses["isolate jail"] == statuses["isolate"] == "ok"


@pytest.mark.parametrize(
    ("wrapper", "advice"),
    [
        (["env", "PATH=/nowhere"], "install qemu-system-x86"),
        (hiding(DRIVER.parent), "install libvirt-daemon-driver-qemu"),
    ],
)
def test_machines_are_refused_with_the_package_that_is_missing(new_daemon, wrapper, advice):
    daemon = new_daemon(start=False, launcher="libvirt", pool_size=1)
    daemon.start(wrapper)
    with refused(501, "unsupported", f"{ONLY_ISOLATES}.*{advice}.*restart hutchd"):
        daemon.create()
    assert not daemon.machine_dirs()


def test_a_running_daemon_serves_isolates_once_their_template_is_installed(new_daemon, tmp_path):
    cache = cache_with(tmp_path / "cache")
    # The command finds this build, and so downloads nothing.
    build = (CACHE / "templates/isolate").resolve()
    (cache / "builds").mkdir()
    (cache / "builds" / build.name).symlink_to(build)
    daemon = new_daemon(cache_dir=cache, accelerator="none")
    with refused(404, "not_found", "--install-template isolate"):
        isolate.create(daemon.api)
    assert daemon.cli("doctor").status == 1

    subprocess.run([*daemon.command(), "--install-template", "isolate"], check=True)
    assert isolate.run(daemon.api, "console.log(42)").text == "42"
    assert findings(daemon)["machines"]["status"] == "ok"


@pytest.mark.slow
def test_no_machine_is_lost_to_a_daemon_that_can_run_none(new_daemon):
    daemon = new_daemon()
    sandbox = daemon.create(**SMALL)
    sandbox.run("echo kept >/dev/shm/mark")
    with pytest.raises(AssertionError, match=f"needs the launcher.*{ONLY_ISOLATES}"):
        daemon.restart(accelerator="none")
    daemon.restart(accelerator=None)
    sandbox.pause()

    daemon.restart(accelerator="none")
    for cold in (False, True):
        with refused(501, "unsupported", ONLY_ISOLATES):
            sandbox.api.post(f"{sandbox.route}/resume", {"cold": cold})
    daemon.restart(accelerator=None)
    sandbox.resume()
    assert sandbox.run("cat /dev/shm/mark") == "kept"
