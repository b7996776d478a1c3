"""A daemon that an ordinary user runs."""

import os
import pwd
import shutil

import pytest
from guest import Echo, mark, marks

from harness.daemon import LAUNCHERS
from harness.paths import BUILD, CACHE

USER = pwd.getpwnam("nobody")

# The user may be unable to reach the checkout and the cache where they are.
AS_USER = f"""
    mount --bind "$1" "$HOME/build" && mount --bind "$2" "$HOME/cache" && shift 3 &&
    exec setpriv --reuid {USER.pw_uid} --regid {USER.pw_gid} --clear-groups \
        "$HOME/build/hutchd" "$@"
"""


def start(daemon):
    home = daemon.directory
    variables = ["env", f"HOME={home}", f"XDG_RUNTIME_DIR={home}"]
    daemon.start([*variables, "unshare", "--mount", "sh", "-c", AS_USER, "sh", BUILD, CACHE])


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_sandboxes_run_pause_fork_and_outlive_the_daemon(new_daemon, cleanup, launcher):
    daemon = new_daemon(start=False, launcher=launcher)
    daemon.settings["cache_dir"] = daemon.directory / "cache"
    shutil.chown(daemon.directory, USER.pw_uid)
    for name in ("build", "cache"):
        (daemon.directory / name).mkdir()
    start(daemon)
    cleanup.callback(lambda: daemon.running or start(daemon))

    sandbox = daemon.create()
    assert os.stat(f"/proc/{sandbox.qemu_pid}").st_uid == USER.pw_uid
    echo = Echo(sandbox)
    mark(sandbox, "kept")
    sandbox.pause()
    sandbox.resume()
    (fork,) = sandbox.fork()
    daemon.kill()
    start(daemon)

    for each in (sandbox, fork):
        echo.assert_answers(each, "adopted", 1)
        assert marks(each) == ["kept"]
