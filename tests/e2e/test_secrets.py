"""Secrets from the command to the server, in an internet of the tests' own."""

import base64
import json
import os
import secrets
import signal
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import hostile_guest
import pytest

from harness import ApiError, Sandbox, process, refused, wait_until
from harness.network import Handler, temporary_internet

VALUE = "sk-" + secrets.token_hex(16)

# The path and the headers of each request that a server got.
seen = []


class Echo(Handler):
    def do_GET(self):
        seen.append((self.path, self.headers))
        self.reply(str(self.headers).encode())


@pytest.fixture(scope="module")
def internet():
    with temporary_internet() as internet:
        for name in ("api.test", "other.test"):
            internet.serve(name, 443, Echo, tls=True)
            internet.serve(name, 80, Echo)
        yield internet


@pytest.fixture(scope="module")
def daemon(internet):
    daemon = internet.daemon(listen="127.0.0.1:0", tenant_cap="api.test")
    daemon.cli.ok("secret", "set", "api-key", "--host", "api.test", stdin=f"{VALUE}\r\n".encode())
    return daemon


@pytest.fixture(scope="module")
def box(daemon):
    """It has `api-key`, and `spare`, which each test sets as it needs."""
    daemon.api.put("/secrets/spare", {"host": "other.test", "value": "nothing yet"})
    options = "-t base --timeout 1h --secret api-key --secret spare --allow api.test:80"
    return daemon.sandbox(daemon.cli.ok("create", *options.split()))


def sent_by(sandbox, command, header="Authorization"):
    """That header of each request that the command led to."""
    seen.clear()
    result = sandbox.exec(command)
    assert seen, result
    return [headers[header] for _, headers in seen]


def events(daemon, sandbox, kind):
    lines = daemon.api.download("/events", sandbox=sandbox.id, type=kind).splitlines()
    return [json.loads(line) for line in lines]


def egress_pids(daemon):
    pids = process.descendants(daemon.pid)
    return [pid for pid in pids if read_if_there(Path(f"/proc/{pid}/comm")) == "hutch-egress\n"]


def read_if_there(path):
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def test_the_server_gets_the_value_and_the_guest_a_placeholder(daemon, box):
    seen.clear()
    echo = box.run('curl -sS -H "Authorization: Bearer $API_KEY" https://api.test/v1?token=1')

    assert seen[0][1].get_all("Authorization") == [f"Bearer {VALUE}"]
    assert "Authorization: Bearer hutch-secret-api-key" in echo
    assert box.describe()["secrets"] == ["api-key", "spare"]
    used = {"secret": "api-key", "host": "api.test", "method": "GET", "path": "/v1"}
    assert used in [event["details"] for event in events(daemon, box, "secret.used")]


@pytest.mark.parametrize(
    "command",
    [
        "python3 -c 'import urllib.request as u; u.urlopen(\"https://api.test\")'",
        'node -e \'require("https").get("https://api.test", reply => reply.resume())\'',
        "git ls-remote https://api.test/repository",
        pytest.param("pip download --index-url https://api.test/ x", marks=pytest.mark.slow),
        pytest.param("npm ping --registry https://api.test/", marks=pytest.mark.slow),
        pytest.param("sudo curl https://api.test/", marks=pytest.mark.slow),
        pytest.param(
            "sudo update-ca-certificates --fresh && curl https://api.test/", marks=pytest.mark.slow
        ),
    ],
)
def test_unmodified_programs_trust_the_authority(box, command):
    assert set(sent_by(box, command)) == {f"Bearer {VALUE}"}


def test_a_secret_goes_neither_to_another_host_nor_in_the_clear(daemon, box):
    seen.clear()
    answer = box.run("curl -sS -H 'Host: other.test' https://api.test/")
    assert "the Host header is other.test" in answer
    assert not box.succeeds("curl -k --connect-to other.test:443:api.test:443 https://other.test")
    assert seen == []

    assert sent_by(box, "curl http://api.test/ https://other.test/") == [None, "Bearer nothing yet"]
    wait_until(lambda: len(events(daemon, box, "network.denied")) == 2, "both denials are told")


def test_rules_keep_it_from_other_methods_and_paths(daemon, box):
    options = "--host other.test --basic-user me --method get --path /v1"
    daemon.cli.ok("secret", "set", "spare", *options.split(), stdin=b"password")
    paths = "/v1/a", "/v2", "/v1/../v2", "/v1/%2e%2e/v2"
    command = ["curl", "--path-as-is", *(f"https://other.test{path}" for path in paths)]

    basic = "Basic " + base64.b64encode(b"me:password").decode()
    assert sent_by(box, command) == [basic, None, None, None]
    assert len(events(daemon, box, "secret.withheld")) == 3


def test_a_secret_does_not_widen_a_rule_with_a_path_and_fits_a_cap_with_one(daemon, internet):
    with internet.host.entered():
        tenant = daemon.tenant("narrow")
        daemon.api.put("/tenants/narrow/network", {"allow": ["GET *"]})
        tenant.put("/secrets/own", {"host": "http://api.test", "value": "theirs"})
        options = {"secrets": ["own"], "network": {"allow": ["GET */v1"]}}
        sandbox = Sandbox(tenant, tenant.post("/sandboxes", {"template": "tiny", **options})["id"])
        assert sent_by(sandbox, "wget api.test/v2; wget api.test/v1") == ["Bearer theirs"]
        assert len(events(daemon, sandbox, "secret.used")) == 1
        sandbox.remove()


def test_rotation_and_removal_hold_on_an_open_connection(daemon, box):
    daemon.api.put("/secrets/spare", {"host": "other.test", "header": "X-Key: {}", "value": "v-1"})
    seen.clear()
    # The process ends if the connection does.
    pid = box.start("openssl s_client -quiet -connect other.test:443", stdin=True)

    def ask():
        count = len(seen)
        box.send(pid, b"GET / HTTP/1.1\r\n\r\n")
        return wait_until(lambda: seen[count:], "the server has the request")[0][1]["X-Key"]

    assert ask() == "v-1"
    daemon.cli.ok("secret", "set", "spare", stdin=b"v-2")
    assert ask() == "v-2"
    daemon.cli.ok("secret", "rm", "spare")
    assert ask() is None
    box.signal(pid, signal.SIGKILL)


def test_a_command_runs_again_only_when_its_token_has_expired(daemon, box):
    token, fetch = daemon.state_dir / "home/token", "curl -sS https://other.test/"
    options = ["--host", "other.test", "--command", f"cat {token}"]
    assert "No such file" in daemon.cli("secret", "set", "spare", *options).stderr

    token.write_text('{"access_token": "first", "expires_in": 1}')
    daemon.cli.ok("secret", "set", "spare", *options)
    token.unlink()
    wait_until(lambda: "its command failed" in box.run(fetch), "the first token has expired")
    token.write_text("second\n")
    wait_until(lambda: "hutch-secret-spare" in box.run(fetch), "the command has run again")
    token.write_text("third\n")
    assert sent_by(box, fetch) == ["Bearer second"]


def test_a_dead_gateway_resets_connections_and_is_replaced(daemon, box):
    seen.clear()
    pid = box.start("openssl s_client -quiet -connect api.test:443", stdin=True)
    box.send(pid, b"GET / HTTP/1.1\r\n\r\n")
    wait_until(lambda: seen, "the connection is open")

    (first,) = egress_pids(daemon)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: "exit" in box.processes().get(pid, ["exit"]), "the client has ended")
    wait_until(lambda: set(egress_pids(daemon)) - {first}, "there is a new hutch-egress")
    assert sent_by(box, "curl https://api.test/") == [f"Bearer {VALUE}"]


def holds(path, text):
    """Reads only what a sparse file has. Python 3.11.2's mmap.find() would read past its end."""
    with path.open("rb") as file:
        end = 0
        while True:
            try:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
            except OSError:
                return False
            end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            if text.encode() in os.pread(file.fileno(), end - start, start):
                return True


def test_the_value_is_in_no_memory_disk_log_or_database(daemon, box):
    box.run("curl -sS https://api.test/ | tee /dev/shm/echo > echo")
    box.pause()
    assert daemon.stop() == 0
    try:
        files = [p for p in daemon.directory.rglob("*") if p.is_file() and p.stat().st_size]
        files = [path for path in files if path.suffix != ".erofs"]
        searched = {path.name for path in files if holds(path, "Bearer hutch-secret-api-key")}
        assert [path for path in files if holds(path, VALUE)] == []
    finally:
        daemon.start()
        box.resume()

    assert {name.split(".")[0].split("-")[0] for name in searched} >= {"memory", "disk"}
    assert VALUE not in daemon.cli.ok("secret", "ls", "--json") + daemon.cli.ok("audit")
    assert sent_by(box, "curl https://api.test/") == [f"Bearer {VALUE}"]


def test_a_tenant_has_its_own_secrets_within_its_cap_and_no_commands(daemon, internet):
    with internet.host.entered():
        tenant = daemon.tenant("acme")
        assert tenant.get("/secrets") == []
        with refused(404, "not_found"):
            tenant.post("/sandboxes", {"template": "tiny", "secrets": ["api-key"]})
        with refused(404, "not_found"):
            tenant.delete("/secrets/api-key")
        with refused(403, "denied"):
            tenant.put("/secrets/own", {"host": "api.test", "command": "id"})
        with refused(403, "denied"):
            tenant.get("/secrets/own", tenant="acme")

        tenant.put("/secrets/own", {"host": "other.test", "value": "theirs"})
        with refused(403, "denied"):
            tenant.post("/sandboxes", {"template": "tiny", "secrets": ["own"]})
        with refused(400, "invalid"):
            tenant.put("/secrets/own", {"host": "api.test"})
        assert "theirs" not in str(tenant.get("/secrets/own"))

        daemon.api.delete("/tenants/acme")
        assert daemon.tenant("acme").get("/secrets") == []


def e2b(api, method, path, body):
    with closing(HTTPConnection(api.address)) as connection:
        headers = {**api.headers, "Content-Type": "application/json"}
        connection.request(method, path, json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "{}")


def test_e2bs_header_transforms_are_added_and_can_be_replaced(daemon, internet):
    def network(**headers):
        rules = {"api.test": [{"transform": {"headers": headers}}, {}]}
        return {"allowOut": ["api.test"], "rules": rules}

    with internet.host.entered():
        tenant, fetch = daemon.tenant("sdk"), "curl https://api.test/"
        options = "--tenant sdk --host api.test"
        daemon.cli.ok("secret", "set", "own", *options.split(), stdin=b"theirs")
        body = {"templateID": "base", "timeout": 3600, "network": network(Fixed="as written")}
        sandbox = Sandbox(tenant, e2b(tenant, "POST", "/sandboxes", body)[1]["sandboxID"])
        assert sent_by(sandbox, fetch, "Fixed") == ["as written"]

        route, reference = f"{sandbox.route}/network", "${e2b.secrets.own}"
        assert e2b(tenant, "PUT", route, network(Elsewhere=reference))[0] == 400
        assert e2b(tenant, "PUT", route, network(Authorization=f"Key {reference}"))[0] == 204
        assert "Authorization: Key hutch-secret-own" in sandbox.run(fetch)
        assert (seen[-1][1]["Authorization"], seen[-1][1]["Fixed"]) == ("Key theirs", None)
        sandbox.remove()


def test_a_header_transform_that_is_taken_away_ends_on_an_open_connection_too(daemon, internet):
    with internet.host.entered():
        tenant = daemon.tenant("sdk")
        rules = {"api.test": [{"transform": {"headers": {"X-Key": "granted"}}}]}
        network = {"allowOut": ["api.test"], "rules": rules}
        body = {"templateID": "base", "timeout": 3600, "network": network}
        sandbox = Sandbox(tenant, e2b(tenant, "POST", "/sandboxes", body)[1]["sandboxID"])
        pid = sandbox.start("openssl s_client -quiet -connect api.test:443", stdin=True)

        def ask():
            count = len(seen)
            sandbox.send(pid, b"GET / HTTP/1.1\r\n\r\n")
            return wait_until(lambda: seen[count:], "the server has the request")[0][1]["X-Key"]

        assert ask() == "granted"
        assert e2b(tenant, "PUT", f"{sandbox.route}/network", {**network, "rules": {}})[0] == 204
        assert ask() is None
        sandbox.remove()


@pytest.mark.slow
def test_a_fork_and_a_rollback_keep_the_secret_and_a_snapshot_does_not(daemon, box):
    fetch = "curl https://api.test/"
    (fork,) = box.fork()
    assert sent_by(fork, fetch) == [f"Bearer {VALUE}"]

    fork.rollback(daemon.create(template="base").snapshot()["id"])
    assert sent_by(fork, fetch) == [f"Bearer {VALUE}"]

    heir = daemon.create_from(box.snapshot()["id"], network={"allow": ["api.test"]})
    assert sent_by(heir, f"{fetch} --insecure") == [None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "from pip._vendor import requests; requests.get('https://api.test').text"),
        ("javascript", "await (await fetch('https://api.test')).text()"),
    ],
)
def test_the_interpreters_trust_the_authority(daemon, box, language, code):
    assert "Bearer hutch-secret-api-key" in daemon.cli.ok("code", "-l", language, box.id, code)


@pytest.mark.slow
def test_a_replaced_agent_cannot_steer_a_secret_to_another_host(daemon):
    daemon.api.put("/secrets/clear", {"host": "http://api.test", "value": "in the clear"})
    sandbox = daemon.create(template="base", secrets=["clear"])
    opening = json.dumps({"op": "net.connect", "host": "api.test", "port": 80}).encode()
    requests = b"".join(b"GET / HTTP/1.1\r\nHost: %s.test\r\n\r\n" % n for n in (b"api", b"other"))
    frames = [
        (hostile_guest.OPEN, opening),
        (hostile_guest.DATA, requests),
        (hostile_guest.END, b""),
    ]
    sandbox.write("/tmp/frames", b"".join(hostile_guest.frame(1000, *frame) for frame in frames))
    command = ["python3", "-S", "-c", Path(hostile_guest.__file__).read_text(), "replay"]
    seen.clear()

    with sandbox.stream(command, user="root") as stream:
        stream.read_until(b"ready")
        with suppress(ApiError):
            sandbox.write("/tmp/go", b"")
        (denial,) = wait_until(lambda: events(daemon, sandbox, "network.denied"), "it is denied")

    assert "the Host header is other.test" in str(denial["details"])
    assert [(headers["Host"], headers["Authorization"]) for _, headers in seen] == [
        ("api.test", "Bearer in the clear")
    ]
