"""A hutchd that root has started: what it gives up, and what must work all the same."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import tarfile
import tempfile
from http.client import HTTPSConnection
from pathlib import Path

import pytest

from harness import process, wait_until
from harness.paths import BUILD
from harness.templates import FALLBACK_ID, cache_with, daemon_owner
from harness.wait import WAIT_TIMEOUT

UID, GID = daemon_owner()


@pytest.fixture
def idle(new_daemon, tmp_path):
    """A daemon that has yet to start, with one small template in a directory closed to others."""
    return new_daemon(start=False, cache_dir=cache_with(tmp_path / "cache", "tiny"))


def private(path, contents):
    path.write_text(contents)
    path.chmod(0o600)
    return path


def hutchd(daemon, **flags):
    command = daemon.command(**flags)
    return subprocess.run(command, capture_output=True, text=True, timeout=WAIT_TIMEOUT)


def run_as_daemon(daemon, command):
    return daemon.cli("secret", "set", "probe", "--host", "a.test", "--command", command)


def test_every_thread_has_lost_root_and_runs_under_the_filter(daemon, box):
    seen = 0
    for task in os.listdir(f"/proc/{daemon.pid}/task"):
        try:
            status = process.fields(int(task))
        except (FileNotFoundError, ProcessLookupError):
            continue
        seen += 1
        assert status["Uid"].split() == [str(UID)] * 4
        assert status["Gid"].split() == [str(GID)] * 4
        assert status["Groups"] == ""
        assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert seen > 1


def test_a_secrets_command_runs_ordinary_programs_but_reads_no_file_of_roots(idle):
    idle.start()
    ordinary = """
        set -e; cd; date >note; tar czf notes.tgz note; find . -name note | xargs grep -q :
        openssl rand -hex 8 >/dev/null; curl -sS file://$HOME/note | sort | awk 1 >/dev/null
        git init -q repository; bash -c 'cat <(id -u)' | grep -qx %d
        /usr/bin/python3 -c 'import asyncio, socket, subprocess
socket.getaddrinfo("localhost", 1); asyncio.run(asyncio.to_thread(subprocess.run, "true"))'
        echo token
    """
    result = run_as_daemon(idle, ordinary % UID)
    assert result.status == 0, result.stderr

    refusal = run_as_daemon(idle, "head -1 /etc/shadow").stderr
    assert "Permission denied" in refusal
    assert f"hutchd's user (uid {UID})" in refusal


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("subprocess.run(['unshare', '--user', 'true'], check=True)", "not implemented"),
        ("socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)", "not implemented"),
        ("fcntl.ioctl(0, termios.TIOCSTI, b'x')", "not permitted"),
    ],
)
def test_a_program_that_the_daemon_starts_is_confined_too(daemon, code, error):
    program = f'/usr/bin/python3 -c "import fcntl, socket, subprocess, termios; {code}"'
    result = run_as_daemon(daemon, program)
    assert error in result.stderr


def test_files_that_only_root_can_read_are_used_and_the_settings_reloaded(idle, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=hutch -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    config = private(tmp_path / "hutchd.conf", "max-sandboxes = 5\n")
    idle.restart(
        config=config,
        listen="127.0.0.1:0",
        tls_certificate=certificate,
        tls_key=key,
        upstream_ca=certificate,
        secret_key=tmp_path / "secret-key",
        prices=private(tmp_path / "prices", "currency = EUR\ncpu-hour = 1\n"),
    )

    remote = idle.tenant("private")
    context = ssl.create_default_context(cafile=certificate)
    connection = HTTPSConnection(remote.address, context=context)
    connection.request("GET", "/v1/status", headers={"Authorization": f"Bearer {remote.key}"})
    assert connection.getresponse().status == 200
    connection.close()

    idle.api.put("/secrets/kept", {"host": "a.test", "value": "hidden"})
    assert (tmp_path / "secret-key").stat().st_size == 32
    assert not (idle.state_dir / "secret-key").exists()
    assert run_as_daemon(idle, f"test -s {key} || echo empty").status == 0

    # As an editor saves it.
    private(tmp_path / "new", "max-sandboxes = 6\n").rename(config)
    os.kill(idle.pid, signal.SIGHUP)
    wait_until(lambda: "the settings " in idle.log, "the reload is logged")
    assert idle.api.get("/status")["capacity"]["sandboxes"] == 6
    assert "only at a restart" not in idle.log


def test_a_secret_key_that_has_gone_missing_is_not_replaced(idle, tmp_path):
    key, spare = tmp_path / "key", tmp_path / "spare"
    idle.restart(secret_key=key)
    idle.api.put("/secrets/kept", {"host": "a.test", "value": "hidden"})
    key.rename(spare)
    idle.restart()
    assert key.read_bytes() == b""

    spare.rename(key)
    os.chown(key, 0, 0)
    idle.restart()
    assert idle.create(secrets=["kept"]).run("echo $KEPT") == "hutch-secret-kept"
    idle.api.put("/secrets/other", {"host": "a.test", "value": "hidden"})
    assert run_as_daemon(idle, f"test -s {key} || echo empty").status == 0


def test_it_leaves_its_working_directory_and_still_reloads_relative_paths(idle):
    private(idle.directory / "conf", "prices = prices\n")
    private(idle.directory / "prices", "currency = EUR\ncpu-hour = 1\n")
    idle.settings["config"] = "conf"
    idle.start(["env", "-C", str(idle.directory)])
    assert os.readlink(f"/proc/{idle.pid}/cwd") == "/"
    os.kill(idle.pid, signal.SIGHUP)
    wait_until(lambda: "the settings are reloaded" in idle.log, "the reload is logged")
    assert "only at a restart" not in idle.log


def test_a_port_below_1024_is_served(idle):
    idle.settings["listen"] = "127.0.0.1:80"
    idle.start(["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"])
    inside = ["nsenter", f"--net=/proc/{idle.pid}/ns/net"]
    curl = ["curl", "-s", "--noproxy", "*", "-o/dev/null", "-w%{http_code}", "127.0.0.1/v1/status"]
    assert subprocess.check_output([*inside, *curl], text=True) == "401"


def test_all_its_paths_may_lie_in_a_directory_that_only_root_can_enter(idle):
    home = idle.directory
    home.chmod(0o700)
    (home / "build").mkdir()
    private(home / "diary", "dear").chmod(0o644)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(home / "notify"))
        systemd.settimeout(WAIT_TIMEOUT)
        script = f'mount --bind {BUILD} {home}/build && exec {home}/build/hutchd "$@"'
        idle.start(["env", f"NOTIFY_SOCKET={home}/notify", "unshare", "-m", "sh", "-c", script])
        assert systemd.recv(100) == b"READY=1"

    assert idle.create().run("echo inside") == "inside"
    assert idle.api.get("/openapi.json")["paths"]
    assert run_as_daemon(idle, f"cat {home}/diary").status != 0
    assert home.stat().st_mode & 0o777 == 0o700


def test_the_socket_and_the_runtime_directory_are_removed_at_the_end(idle):
    idle.start()
    assert idle.socket.stat().st_uid == 0
    assert idle.stop() == 0
    assert not idle.socket.exists()
    assert not idle.run_dir.exists()
    assert "cannot remove" not in idle.log


def state_of_root(daemon):
    """A state directory that a hutchd running as root has left."""
    for folder in ("images", "workspaces"):
        (daemon.state_dir / folder).mkdir(parents=True)
    (daemon.state_dir / "format").write_text("1\n")
    return daemon.state_dir


def test_taking_over_roots_state_changes_no_file_outside_it(idle, tmp_path):
    state = state_of_root(idle)
    (state / "home").mkdir()
    cached, secret = tmp_path / "cached", private(tmp_path / "secret", "root's")
    cached.write_text("image")
    first, second, own, twin = (state / "home" / name for name in ("a", "b", "c", "d"))
    first.hardlink_to(cached)
    second.hardlink_to(cached)
    twin.hardlink_to(private(own, "own"))
    own_inode = own.stat().st_ino
    (state / "home/to-file").symlink_to(secret)
    (state / "home/to-folder").symlink_to(tmp_path)
    notes = private(state / "notes", "the operator's")
    idle.start()

    assert {path.stat().st_uid for path in (cached, secret, tmp_path, notes)} == {0}
    assert {path.stat().st_uid for path in (state, first, second, own, twin)} == {UID}
    assert first.samefile(second)
    assert (first.read_text(), first.stat().st_mtime_ns) == ("image", cached.stat().st_mtime_ns)
    assert own.stat().st_ino == twin.stat().st_ino == own_inode


def test_a_takeover_that_fails_midway_is_finished_by_the_next_start(idle, tmp_path):
    state = state_of_root(idle)
    secret = private(tmp_path / "secret", "root's")
    planted = state / "workspaces/planted"
    planted.hardlink_to(secret)

    assert f"{planted} is private, and has a hard link elsewhere" in hutchd(idle).stderr
    assert [path.stat().st_uid for path in (secret, state, state / "images")] == [0, 0, UID]
    planted.unlink()
    idle.start()
    assert {path.stat().st_uid for path in (state, state / "workspaces")} == {UID}


def test_links_that_a_compromised_daemon_has_left_gain_it_nothing(idle, tmp_path):
    idle.start()
    idle.stop()
    secret = private(tmp_path / "secret", "root's")
    (idle.state_dir / "home/planted").hardlink_to(secret)
    os.chown(idle.state_dir, 0, 0)
    idle.start()
    assert run_as_daemon(idle, "cat ~/planted").status != 0
    idle.stop()

    lock = idle.state_dir / "lock"
    for plant in (lock.symlink_to, lock.hardlink_to):
        lock.unlink()
        plant(secret)
        assert str(lock) in hutchd(idle).stderr
    assert (secret.stat().st_uid, secret.read_text()) == (0, "root's")


def test_the_state_passes_to_the_system_user_once_the_host_has_one(idle, tmp_path):
    # With a /run of its own, since all the daemons of a host share some directories there.
    def start_with_users(users):
        (tmp_path / "passwd").write_text("root:x:0:0::/root:/bin/sh\n" + users)
        script = f'mount --bind {tmp_path}/passwd /etc/passwd; mount -t tmpfs run /run; exec "$@"'
        idle.start(["unshare", "--mount", "sh", "-ec", script, "sh"])

    # The harness would add an image that other daemons share.
    idle.settings["cache_dir"] = cache_with(tmp_path / "no-templates")
    idle.settings.update(pool_templates="", launcher="direct")
    state_of_root(idle)
    start_with_users("")
    assert idle.state_dir.stat().st_uid == FALLBACK_ID
    idle.api.put("/secrets/kept", {"host": "a.test", "value": "hidden"})
    idle.stop()

    start_with_users("hutchd:x:64999:64999::/:/usr/sbin/nologin\n")
    assert process.fields(idle.pid)["Uid"].split()[0] == "64999"
    assert {path.stat().st_uid for path in idle.state_dir.rglob("*")} == {64999}
    assert idle.api.get("/secrets/kept")["host"] == "a.test"


@pytest.mark.parametrize("setting", ["config", "socket", "upstream_ca", "backup"])
def test_root_uses_no_path_that_the_daemon_could_redirect(idle, setting):
    idle.start()
    idle.stop()
    path = idle.state_dir / "chosen"
    path.touch()
    assert f"root cannot trust {path}" in hutchd(idle, **{setting: path}).stderr


def test_root_follows_no_link_that_the_daemon_has_left_in_a_shared_directory(idle, tmp_path):
    shared, target = tmp_path / "shared", tmp_path / "target"
    target.mkdir()
    shared.mkdir()
    shared.chmod(0o1777)
    (shared / "link").symlink_to(target)
    os.lchown(shared / "link", UID, GID)

    assert "root cannot trust" in hutchd(idle, state_dir=shared / "link").stderr
    assert "root cannot trust" in hutchd(idle, restore=shared / "link").stderr
    assert (target.stat().st_uid, os.listdir(target)) == (0, [])
    idle.restart(state_dir=shared / "state")


def test_a_settings_file_that_the_daemon_may_write_is_refused(idle, tmp_path):
    config = private(tmp_path / "conf", "")
    os.chown(config, UID, GID)
    assert "may write it" in hutchd(idle, config=config).stderr
    idle.restart(config="/dev/null")


def test_a_link_to_roots_files_stops_the_takeover_before_it_begins(idle, tmp_path):
    state = state_of_root(idle)
    (state / "audit").symlink_to(tmp_path)
    assert f"{state}/audit is a symbolic link" in hutchd(idle).stderr
    assert {path.stat().st_uid for path in (state, state / "images", tmp_path)} == {0}


def test_a_backups_tar_has_neither_the_callers_environment_nor_its_session(idle, tmp_path):
    idle.start()
    with tempfile.TemporaryDirectory() as tools:
        tar = Path(tools, "tar")
        tar.write_text("#!/bin/sh\necho $(id -u) ${TOKEN-none} $(cut -d' ' -f6 /proc/$$/stat)\n")
        for path in (tar, tar.parent):
            path.chmod(0o755)
        env = {"PATH": f"{tools}:/usr/bin", "TOKEN": "root's"}
        subprocess.run(idle.command(backup=tmp_path / "backup"), env=env, check=True)
    uid, token, session = (tmp_path / "backup").read_text().split()
    assert (int(uid), token) == (UID, "none")
    assert int(session) != os.getsid(0)


def test_a_backup_goes_to_a_file_system_where_the_daemon_cannot_own_files(idle, tmp_path):
    idle.start()
    idle.create().pause()
    without_chown = ["setpriv", "--bounding-set", "-chown"]
    subprocess.run([*without_chown, *idle.command(backup=tmp_path / "backup")], check=True)
    assert b"/disk-" in subprocess.check_output(["tar", "--zstd", "-tf", tmp_path / "backup"])


def test_a_directory_with_other_files_is_not_given_to_the_daemon(idle, tmp_path):
    assert "choose a new or empty one" in hutchd(idle, state_dir=tmp_path).stderr
    assert tmp_path.stat().st_uid == 0


def test_a_backup_reads_nothing_that_the_daemon_cannot(idle, tmp_path):
    idle.start()
    planted = idle.state_dir / "planted"
    planted.symlink_to("/etc/shadow")
    os.lchown(planted, UID, GID)

    result = hutchd(idle, backup=tmp_path / "backup")
    assert (result.returncode, str(planted) in result.stderr) == (1, True)
    assert os.listdir(tmp_path) == ["cache"]


def test_a_restore_makes_no_file_of_roots(idle, tmp_path):
    (tmp_path / "format").write_text("1\n")
    shutil.copy("/bin/true", tmp_path / "program")
    (tmp_path / "program").chmod(0o4755)
    with tarfile.open(tmp_path / "archive", "w") as archive:
        for name in ("format", "program"):
            archive.add(tmp_path / name, name)
    subprocess.run(["zstd", "-q", tmp_path / "archive"], check=True)

    assert hutchd(idle, restore=tmp_path / "archive.zst").returncode == 0
    assert {path.stat().st_uid for path in idle.state_dir.iterdir()} == {UID}
