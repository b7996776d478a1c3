"""The Debian package under systemd, with the checkout and the cache out of sight: on this host's
system, and on a new Debian 13."""

import json
import shlex
import subprocess
from contextlib import closing, contextmanager

import pytest
from fresh_debian import CHECKOUT, TOP, fresh_debian
from lab_daemon import SHAPE
from outer_vm import CACHE, OuterVm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

CREATE = shlex.join(["hutch", "create", *SHAPE])
RUN = shlex.join(["hutch", "run", *SHAPE])

# The lab has no network device, so this is an address of its loopback.
ADDRESS = "10.99.0.1"
SETTINGS = f"""
    pool-size = 0
    guest-timeout = 5m
    build-memory = 256M
    allow-private = {ADDRESS}
    upstream-ca = /srv/lab/server.pem
"""

TLS_SERVER = f"""
import http.server, ssl

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = str(self.headers["Authorization"] == "Bearer hidden").encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

server = http.server.HTTPServer(("{ADDRESS}", 443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/srv/lab/server.pem", "/srv/lab/server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""

# The large templates would take an hour to unpack in here.
SMALL_PACKAGE = "-Dtemplates=builder,isolate,tiny"
QEMU = "libvirt-daemon-driver-qemu qemu-system-x86 qemu-utils"


@contextmanager
def this_host(directory):
    subprocess.run([TOP / "scripts/package", SMALL_PACKAGE], check=True)
    with closing(OuterVm(directory, init="init-systemd")) as vm:
        vm.wait_for_boot()
        vm.run(f"cp {TOP}/build-package/hutch_*.deb /srv/hutch.deb")
        vm.run(f"mkdir -p /srv/builds /var/cache/hutch; mount --bind {CACHE}/builds /srv/builds")
        for path in {str(TOP), str(CACHE), "/var/cache/hutch"}:
            vm.run(f"mount -t tmpfs hidden {path}")
        vm.run("mount -m --move /srv/builds /var/cache/hutch/builds")
        vm.run("rm -rf /usr/local/bin/hutch* /var/lib/hutch /etc/hutch")
        yield vm


@contextmanager
def debian13(directory, developers):
    """It has what apt installs for the package and for building templates, and no more."""
    # The small templates hold programs of the host's, so they must not come from the shared cache.
    developers.run(f"""
        export HUTCH_CACHE_DIR=/var/tmp/cache; mkdir -p $HUTCH_CACHE_DIR/builds
        ln -s /var/cache/hutch/builds/{{kernel,openssh}}-* $HUTCH_CACHE_DIR/builds
        {CHECKOUT}/scripts/package {SMALL_PACKAGE}
    """)
    (package,) = developers.path(CHECKOUT).glob("build-package/hutch_*.deb")
    with fresh_debian("trixie") as system:
        system.path("/srv/hutch.deb").write_bytes(package.read_bytes())
        system.run(
            f"apt-get update; apt-get install -y --no-install-recommends /srv/hutch.deb {QEMU}"
        )
        system.run("hutchd --install-template base")
        system.run("dpkg --purge hutch; rm -r /var/cache/hutch/templates")
        with closing(OuterVm(directory, init="init-systemd", root=system.root)) as vm:
            vm.wait_for_boot()
            yield vm


@pytest.fixture(scope="module", params=["this_host", "debian13"])
def host(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("lab")
    if request.param == "debian13":
        machine = debian13(directory, request.getfixturevalue("after_quickstart"))
    else:
        machine = this_host(directory)
    with machine as vm:
        vm.run(
            "cd /srv/lab; openssl req -x509 -newkey ec -pkeyopt group:P-256 -noenc -subj /CN=api"
            " -addext subjectAltName=DNS:api.test -keyout server.key -out server.pem"
        )
        vm.run(f"mkdir /etc/hutch; printf {shlex.quote(SETTINGS)} >/etc/hutch/hutchd.conf")
        vm.run("dpkg --no-triggers --path-include='*' --install /srv/hutch.deb")
        yield vm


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
    run = f"{RUN} -- echo 42"
    assert host.run(f"runuser -u member -- {run}") == "42"
    refusal = host.run(f"! runuser -u stranger -- {run} 2>&1")
    assert "group" in refusal


def test_an_isolate_runs_under_the_unit(host):
    host.run("echo 'console.log(6 * 7 as number)' >/srv/lab/answer.ts")
    assert host.run("hutch run -t isolate /srv/lab/answer.ts") == "42"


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


def test_removed_sandboxes_leave_no_files_in_a_state_directory_on_an_overlay(host):
    host.run(f"{RUN} -- true")
    assert "cannot remove" not in host.run("journalctl --unit hutch")


def test_the_command_that_the_error_names_adds_a_template_to_the_running_daemon(host):
    pid = host.run("systemctl show --value -p MainPID hutch")
    command = host.run("! hutch run -- true 2>&1").split("`")[1].removeprefix("sudo ")
    # It finds the checkout's build in the cache only if the package's recipes are the same.
    assert "Installed base" in host.run(command)
    assert json.loads(host.run("hutch template inspect base"))["size_bytes"] > 0
    assert host.run("systemctl show --value -p MainPID hutch") == pid
    assert "installed with hutch" in host.run("hutchd --install-template tiny")


def test_the_confined_programs_serve_a_secret_over_tls(host):
    host.run(f"busybox ip address add {ADDRESS}/32 dev lo; echo {ADDRESS} api.test >>/etc/hosts")
    host.run(f"systemd-run python3 -c {shlex.quote(TLS_SERVER)}")
    host.run("echo hidden | hutch secret set key --host api.test")
    host.wait_until(f"(: </dev/tcp/{ADDRESS}/443)")
    assert host.run(f"{RUN} --secret key -- wget -qO- https://api.test/") == "True"


def test_the_confined_daemon_keeps_a_workspace_builds_a_template_and_is_backed_up(host):
    host.run("hutch workspace create notes")
    host.run(f"{RUN} --workspace notes -- sh -c 'echo saved >/workspace/note'")
    assert host.run("hutch workspace cat notes note") == "saved"

    steps = "FROM tiny\nRUN echo built >/home/user/note"
    host.run(f"mkdir /srv/lab/app; echo '{steps}' >/srv/lab/app/Dockerfile")
    host.run("hutch template build app /srv/lab/app --cpus 1 --memory 128M --disk 64M")
    assert host.run("hutch run -t app -- cat /home/user/note") == "built"

    host.run("hutchd --backup /srv/lab/backup.tar.zst")
    host.run("hutchd --restore /srv/lab/backup.tar.zst --state-dir /srv/lab/restored")
    (restored,) = host.run("ls /srv/lab/restored/workspaces").split()
    assert restored in host.run("ls /var/lib/hutch/workspaces").split()


def test_the_installed_direct_launcher_runs_under_the_unit(host):
    host.run("echo 'launcher = direct' >>/etc/hutch/hutchd.conf; systemctl restart hutch")
    sandbox = host.run(CREATE)
    host.run("systemctl restart hutch")
    assert host.run(f"hutch exec {sandbox} -- echo adopted") == "adopted"
    pid = _inspect(host, sandbox)["machine"]["pid"]
    assert host.run(f"readlink /proc/{pid}/cwd") == "/machine"
