"""The Debian package under systemd, with the checkout and the cache out of sight."""

import json
import shlex
import subprocess

import pytest
from lab_daemon import SHAPE
from outer_vm import CACHE, HERE, OuterVm

pytestmark = pytest.mark.slow

TOP = HERE.parents[1]
CREATE = shlex.join(["hutch", "create", *SHAPE])
SETTINGS = "pool-size = 0\nguest-timeout = 5m\n"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    # The large templates would take an hour to unpack in here.
    subprocess.run([TOP / "scripts/package", "-Dtemplates=tiny"], check=True)
    vm = OuterVm(tmp_path_factory.mktemp("lab"), init="init-systemd")
    try:
        vm.wait_for_boot()
        vm.run(f"cp {TOP}/build-package/hutch_*.deb /srv/lab/hutch.deb")
        for path in (TOP, CACHE):
            vm.run(f"mount -t tmpfs hidden {path}")
        vm.run("rm -rf /usr/local/bin/hutch* /var/lib/hutch /etc/hutch; mkdir /etc/hutch")
        vm.run(f"printf {shlex.quote(SETTINGS)} >/etc/hutch/hutchd.conf")
        vm.run("dpkg --no-triggers --path-include='*' --install /srv/lab/hutch.deb")
        yield vm
    finally:
        vm.close()


def _inspect(host, sandbox):
    return json.loads(host.run(f"hutch inspect {sandbox}"))


def test_the_install_leaves_a_ready_daemon_and_its_manual(host):
    assert host.run("systemctl is-active hutch; systemctl is-enabled hutch") == "active\nenabled"
    status = json.loads(host.run("hutch status --json"))
    assert str(status["pid"]) == host.run("systemctl show --value -p MainPID hutch")
    assert (status["accelerator"], status["transport"]) == ("kvm", "vsock")
    assert "hutch run" in host.run("zcat /usr/share/man/man1/hutch.1.gz")


def test_a_member_of_the_group_runs_code_and_another_user_does_not(host):
    host.run("useradd --groups hutch member; useradd stranger")
    run = shlex.join(["hutch", "run", *SHAPE, "--", "echo", "42"])
    assert host.run(f"runuser -u member -- {run}") == "42"
    refusal = host.run(f"! runuser -u stranger -- {run} 2>&1")
    assert "group" in refusal


def test_a_restart_leaves_sandboxes_running(host):
    sandbox = host.run(CREATE)
    before = _inspect(host, sandbox)["machine"]["pid"]
    host.run("systemctl reload hutch; systemctl restart hutch")
    assert host.run(f"hutch exec {sandbox} -- echo still here") == "still here"
    assert _inspect(host, sandbox)["machine"]["pid"] == before
    host.run(f"hutch rm {sandbox}")


def test_a_shutdown_drains_and_the_next_start_resumes(host):
    sandbox = host.run(CREATE)
    host.run(f"hutch exec {sandbox} -- sh -c 'echo kept >/dev/shm/mark'")
    # As a shutdown does, this stops both units in one transaction, and so in their order.
    host.run("systemd-run --property 'Conflicts=hutch.service hutch-drain.service' true")
    host.wait_until("systemctl show --value -p ActiveState hutch | grep -x inactive")
    assert host.run("pgrep -c qemu-system || true") == "0"
    host.run("systemctl start hutch")
    host.wait_until(f"hutch inspect {sandbox} | grep -q running")
    assert host.run(f"hutch exec {sandbox} -- cat /dev/shm/mark") == "kept"


def test_the_installed_direct_launcher_runs_under_the_unit(host):
    host.run("echo 'launcher = direct' >>/etc/hutch/hutchd.conf; systemctl restart hutch")
    sandbox = host.run(CREATE)
    host.run("systemctl restart hutch")
    assert host.run(f"hutch exec {sandbox} -- echo adopted") == "adopted"
    pid = _inspect(host, sandbox)["machine"]["pid"]
    assert host.run(f"readlink /proc/{pid}/cwd") == "/machine"
