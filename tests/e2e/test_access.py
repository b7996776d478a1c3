"""Who may use the management socket."""

import grp
import json
import stat
import subprocess

import pytest

NOBODY = 65534
GROUP = grp.getgrnam("users")


@pytest.fixture
def guarded(sole_daemon):
    sole_daemon.restart(group=GROUP.gr_name)
    sole_daemon.directory.chmod(0o711)
    yield sole_daemon
    sole_daemon.directory.chmod(0o700)


def _list_as(daemon, gid, groups=""):
    """The answer to an unprivileged caller, or None if it cannot connect."""
    identity = [f"--reuid={NOBODY}", f"--regid={gid}"]
    identity.append(f"--groups={groups}" if groups else "--clear-groups")
    curl = ["curl", "-s", "--unix-socket", daemon.socket, "http://localhost/v1/sandboxes"]
    answer = subprocess.run(["setpriv", *identity, *curl], capture_output=True, env={}).stdout
    return json.loads(answer) if answer else None


def test_the_socket_admits_the_group_and_no_one_else(guarded):
    status = guarded.socket.stat()
    assert (stat.S_IMODE(status.st_mode), status.st_gid) == (0o660, GROUP.gr_gid)
    assert _list_as(guarded, GROUP.gr_gid) == []
    assert _list_as(guarded, NOBODY, groups=GROUP.gr_gid) == []
    assert _list_as(guarded, NOBODY) is None


def test_a_stranger_is_denied_by_credentials_even_if_the_mode_lets_it_in(guarded):
    guarded.socket.chmod(0o666)
    assert _list_as(guarded, NOBODY)["code"] == "denied"
    assert _list_as(guarded, GROUP.gr_gid) == []
