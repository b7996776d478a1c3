"""A host that lacks built-in templates, and gains them while its daemon runs."""

import fcntl
import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import e2b_code_interpreter
import pytest
from e2b.exceptions import SandboxException

from harness import isolate, wait_until
from harness.api import refused
from harness.paths import CACHE
from harness.templates import cache_with, daemon_owner

SMALL = {"cpus": 1, "memory_mb": 128, "disk_mb": 64}


def advice(name):
    return f"run `sudo hutchd --install-template {name}`"


@pytest.fixture
def cache(tmp_path):
    """It has no template, and lies in a directory that hutchd's user cannot enter."""
    directory = cache_with(tmp_path / "cache")
    (directory / "builds").mkdir()
    return directory


def install(daemon, *names):
    command = [*daemon.command(), "--install-template", *names]
    return subprocess.run(command, capture_output=True, text=True)


def copies(daemon):
    return {path.name for path in daemon.state_dir.glob("images/*.erofs")}


def test_every_client_is_told_how_to_install_a_missing_template(new_daemon, cache, tmp_path):
    daemon = new_daemon(cache_dir=cache, listen="127.0.0.1:0")
    tenant = daemon.tenant("acme")

    assert advice("base") in daemon.cli("run", "--", "true").stderr
    with refused(404, "not_found", advice("tiny")):
        tenant.post("/sandboxes", {"template": "tiny"})
    with pytest.raises(SandboxException, match=advice("code-interpreter")):
        e2b_code_interpreter.Sandbox.create(api_key=tenant.key, api_url=f"http://{tenant.address}")

    params = {"name": "run_command", "arguments": {"command": "true"}}
    with daemon.cli.spawn("mcp", "-t", "tiny", stdin=PIPE) as server:
        call = json.dumps({"id": 1, "method": "tools/call", "params": params})
        server.stdin.write(call.encode() + b"\n")
        server.stdin.flush()
        assert advice("tiny") in server.stdout.readline().decode()

    context = tmp_path / "app"
    context.mkdir()
    (context / "Dockerfile").write_text("FROM code-interpreter\nRUN true\n")
    assert advice("builder") in daemon.cli("template", "build", "app", context).stderr
    (cache / "templates/builder").symlink_to(CACHE / "templates/builder")
    assert advice("code-interpreter") in daemon.cli("template", "build", "app", context).stderr

    missing = {entry["name"] for entry in tenant.get("/templates", installed=False)}
    assert {"base", "code-interpreter", "tiny"} <= missing
    assert re.search("not installed: base, .*install-template", daemon.cli("template", "ls").stderr)
    assert advice("base") in daemon.cli("doctor").text


def test_a_name_that_is_no_built_in_template_is_refused_before_any_work(new_daemon, cache):
    daemon = new_daemon(start=False, cache_dir=cache)
    for names in (["tiny", "../scripts"], ["tiny,Tiny"], [""]):
        result = install(daemon, *names)
        assert result.returncode == 1
        assert re.match("hutchd: .* base .*code-interpreter", result.stderr)
    assert os.listdir(cache / "builds") == []


def test_a_running_daemon_follows_a_template_that_is_installed_and_rebuilt(new_daemon, cache):
    daemon = new_daemon(cache_dir=cache)
    assert install(daemon, "tiny").returncode == 0
    assert daemon.api.get("/templates/tiny")["size_bytes"] > 0
    assert copies(daemon) == set()

    old = daemon.create(**SMALL)
    old.run("echo kept >/dev/shm/mark")
    old.pause()
    (first,) = copies(daemon)

    for build in (cache / "builds").glob("tiny-*"):
        shutil.rmtree(build) if build.is_dir() and not build.is_symlink() else build.unlink()
    assert install(daemon, "tiny").returncode == 0
    assert daemon.create(**SMALL).run("echo new") == "new"
    (second,) = copies(daemon) - {first}
    old.resume()
    assert old.run("cat /dev/shm/mark") == "kept"

    old.remove()
    wait_until(lambda: copies(daemon) == {second}, "the first build's image is removed")
    assert len(list(daemon.state_dir.glob("snapshots/template-*"))) == 1


@pytest.mark.slow
def test_the_pool_changes_over_to_a_rebuilt_template(new_daemon, cache):
    daemon = new_daemon(cache_dir=cache, pool_size=1)
    (cache / "templates/tiny").symlink_to(CACHE / "templates/tiny")
    (first,) = wait_until(lambda: copies(daemon), "the pool needs the image")
    daemon.wait_for_pools()

    assert install(daemon, "tiny").returncode == 0
    wait_until(lambda: copies(daemon) - {first}, "the pool needs the new image")
    wait_until(lambda: first not in copies(daemon), "the first build's image is removed")
    daemon.wait_for_pools()
    daemon.wait_for_machines(1)


def waiting_for(lock):
    inode = os.fstat(lock.fileno()).st_ino
    return len(re.findall(rf"-> FLOCK .*:{inode} ", Path("/proc/locks").read_text()))


@pytest.mark.slow
def test_creates_that_wait_for_an_images_copy_hold_up_no_other(new_daemon, cache):
    daemon = new_daemon(cache_dir=cache)
    assert install(daemon, "tiny").returncode == 0
    daemon.api.get("/templates/tiny")
    (source,) = daemon.state_dir.glob("images/*.source")
    (cache / "templates/other").symlink_to(CACHE / "templates/tiny")
    count = 2 * os.cpu_count()

    with ThreadPoolExecutor(count) as threads:
        # To hutchd, this is a copy that is under way.
        with source.with_suffix(".erofs.partial").open("w") as partial:
            os.fchown(partial.fileno(), *daemon_owner())
            fcntl.flock(partial, fcntl.LOCK_EX)
            creates = [threads.submit(daemon.create, **SMALL) for _ in range(count)]
            wait_until(lambda: waiting_for(partial) == count, "all wait for the copy")
            assert daemon.create(template="other", **SMALL).run("echo served") == "served"
        assert {create.result().run("echo late") for create in creates} == {"late"}


@pytest.mark.slow
def test_a_snapshot_moves_to_a_host_that_has_not_used_its_template(new_daemon, cache, tmp_path):
    here, there = new_daemon(cache_dir=cache), new_daemon(cache_dir=cache)
    assert install(here, "tiny").returncode == 0
    sandbox = here.create(**SMALL)
    sandbox.run("echo moved >/dev/shm/mark")
    here.cli.ok("snapshot", "export", sandbox.snapshot()["id"], tmp_path / "file")

    there.api.get("/templates/tiny")
    assert copies(there) == set()
    snapshot = there.cli.ok("snapshot", "import", tmp_path / "file")
    assert there.create_from(snapshot).run("cat /dev/shm/mark") == "moved"


@pytest.mark.slow
def test_doctor_passes_on_a_host_that_has_only_base(new_daemon, tmp_path):
    daemon = new_daemon(cache_dir=cache_with(tmp_path / "cache", "base"), pool_templates="base")
    checks = {check["check"]: check for check in daemon.cli.json("doctor", "--json")}
    assert checks["templates"]["status"] == checks["guest"]["status"] == "ok"
    assert re.match("installed: base; .*install-template.* builder", checks["templates"]["detail"])


def test_the_template_isolate_is_no_base_and_not_in_the_pool_of_machines(new_daemon, tmp_path):
    daemon = new_daemon(pool_templates="isolate", pool_size=1)
    assert daemon.api.get("/templates/isolate")["size_bytes"] > 0
    assert re.search("pool-templates: .*has no image", daemon.log)
    (tmp_path / "Dockerfile").write_text("FROM isolate\nRUN true\n")
    assert "has no image" in daemon.cli("template", "build", "app", tmp_path).stderr
    assert not daemon.machine_dirs()


@pytest.mark.slow
def test_new_isolates_run_a_workerd_that_was_replaced_meanwhile(new_daemon, cache):
    link = cache / "templates/isolate"
    link.symlink_to(CACHE / "templates/isolate")
    daemon = new_daemon(cache_dir=cache, pool_size=2, accelerator="none")
    old = isolate.create(daemon.api)

    shutil.copytree(link, cache / "builds/isolate-next")
    link.unlink()
    link.symlink_to("../builds/isolate-next")
    pid = daemon.api.get(isolate.create(daemon.api).route)["machine"]["pid"]
    assert os.path.samefile(f"/proc/{pid}/exe", link / "workerd")
    assert isolate.run_in(old, "console.log('kept')").text == "kept"
