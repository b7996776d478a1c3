"""A guest whose TLS is read trusts hutch's authority, and its programs need no settings.

No guest here trusts the authority that signed the servers' own certificates.
"""

import importlib.metadata
import os
import shutil
import subprocess
import sys

import pytest

from harness.builds import build
from harness.network import Handler, temporary_internet
from harness.paths import BUILD, CACHE, TOP
from harness.templates import cache_with

AUTHORITY = "/usr/local/share/ca-certificates/hutch.crt"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
TRUSTS = f'grep -qF -- "$(sed -n 2p "$HUTCH_CA_CERT")" {BUNDLE}'
FETCH = "curl -sS https://a.test/"
READ = {"allow": ["GET a.test"]}


class Page(Handler):
    def do_GET(self):
        self.reply(b"a page")


@pytest.fixture(scope="module")
def internet():
    with temporary_internet() as internet:
        internet.serve("a.test", 443, Page, tls=True)
        yield internet


@pytest.fixture(scope="module")
def daemon(internet):
    return internet.daemon(listen="127.0.0.1:0", build_memory="512M")


@pytest.fixture
def create(daemon):
    made = []

    def make(**options):
        made.append(daemon.create(timeout_ms=3_600_000, **options))
        return made[-1]

    yield make
    for sandbox in made:
        sandbox.remove()


def allow(sandbox, *rules):
    sandbox.api.put(f"{sandbox.route}/network", {"allow": rules})


# When


def test_only_a_guest_that_is_read_gets_it_and_that_is_no_change_to_its_files(create):
    unread = create(network={"allow": ["internet", "passthrough a.test"], "deny": ["b.test"]})
    assert unread.run(f"ls {AUTHORITY} 2>/dev/null; env | grep CERT || true") == ""

    read = create(network=READ, env={"SSL_CERT_FILE": "/mine", "JAVA_TOOL_OPTIONS": "-Xmx1g"})
    assert read.run(f"{TRUSTS} && echo $SSL_CERT_FILE ${{JAVA_TOOL_OPTIONS#* }}") == "/mine -Xmx1g"
    assert read.api.get(f"{read.route}/changes") == []


@pytest.mark.slow
def test_a_rule_that_comes_later_holds_through_a_pause_a_rollback_and_a_cold_boot(create):
    sandbox = create()
    before = sandbox.snapshot()["id"]
    sandbox.pause()
    allow(sandbox, "a.test")
    sandbox.resume()
    assert sandbox.succeeds(TRUSTS)
    sandbox.rollback(before)
    assert sandbox.succeeds(TRUSTS)
    sandbox.pause()
    sandbox.resume(cold=True)
    assert sandbox.succeeds(TRUSTS)


def test_a_cap_that_begins_to_read_reaches_a_command_that_is_running(daemon, internet):
    with internet.host.entered():
        tenant = daemon.tenant("capped")
        made = tenant.post("/sandboxes", {"template": "tiny", "network": {"allow": ["internet"]}})
        sandbox = daemon.sandbox(made["id"])
        script = f"until [ -s {AUTHORITY} ]; do sleep 0.1; done; echo arrived"
        with sandbox.stream(script) as stream:
            daemon.api.put("/tenants/capped/network", {"allow": ["*"], "deny": ["passthrough *"]})
            stream.read_until(b"arrived")
        sandbox.remove()


@pytest.mark.slow
def test_a_full_disk_keeps_no_rule_from_changing_and_trust_follows_once_there_is_room(create):
    sandbox = create(disk_mb=64)
    sandbox.exec("cat /dev/zero > /filler", user="root")
    allow(sandbox, "a.test")
    assert not sandbox.succeeds(TRUSTS)
    events = sandbox.api.download("/events", sandbox=sandbox.id, type="network.untrusted")
    assert events.count(b"\n") == 1 and b"No space left" in events
    sandbox.run("rm /filler", user="root")
    assert sandbox.succeeds(TRUSTS)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_sandboxes_of_the_last_release_get_it_running_paused_or_from_a_snapshot(internet, tmp_path):
    subprocess.run([TOP / "tests/released/build"], check=True)
    daemon = internet.daemon(start=False, cache_dir=cache_with(tmp_path, "base"))
    daemon.build = CACHE / "released"
    daemon.start()
    options = {"network": {"allow": ["a.test", "github"]}, "timeout_ms": 3_600_000}
    running, paused = (daemon.create(template="base", **options) for _ in range(2))
    paused.snapshot(name="old")
    paused.pause()
    assert not running.succeeds(FETCH)

    daemon.build = BUILD
    daemon.restart()
    paused.resume()
    for sandbox in (running, paused, daemon.create_from("old", **options)):
        assert sandbox.run(FETCH) == "a page"
    paused.rollback("old")
    assert paused.run(FETCH) == "a page"
    daemon.close()


# Builds


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_builds_steps_trust_it_and_leave_nothing_of_it(daemon, create):
    dockerfile = f"""FROM base
USER root
RUN {FETCH} && wget -qO- https://a.test/
RUN update-ca-certificates && env -i wget -qO- https://a.test/ && echo '# mine' >> {BUNDLE}
"""
    outcome = build(daemon.api, "built", dockerfile, **READ)
    assert "".join(outcome.output).count("a page") == 3

    line = create(network=READ).run(f"sed -n 2p {AUTHORITY}")
    sandbox = create(template="built")
    traces = f"grep -RlF -- '{line}' /etc/ssl/certs /usr/local/share; env | grep CERT"
    links = "find /etc/ssl /usr/local/share -name '*hutch*' -o -xtype l"
    assert sandbox.run(f"{traces}; {links}; tail -1 {BUNDLE}", user="root") == "# mine"


@pytest.mark.slow
def test_a_step_in_an_image_without_certificates_trusts_it_too(daemon, create):
    build(daemon.api, "bare", f"FROM tiny\nUSER root\nRUN {TRUSTS} && touch /done\n", **READ)
    assert create(template="bare").run("ls -d /done /etc/ssl /usr/local/share || true") == "/done"


# Programs

JAVA = """
public class Get {
    public static void main(String[] words) throws Exception {
        var request = java.net.http.HttpRequest.newBuilder(new java.net.URI("https://a.test/"));
        var text = java.net.http.HttpResponse.BodyHandlers.ofString();
        var client = java.net.http.HttpClient.newHttpClient();
        System.out.print(client.send(request.build(), text).body());
    }
}
"""


def complaints_of_java(sandbox):
    result = sandbox.exec("java Get")
    assert result["stdout"] == "a page", result
    return result["stderr"]


@pytest.fixture(scope="module")
def compiled(daemon):
    """A snapshot that has the class Get, and has never had a rule."""
    sandbox = daemon.create(template="code-interpreter", timeout_ms=3_600_000)
    sandbox.write("Get.java", JAVA.encode())
    sandbox.run("javac Get.java")
    snapshot = sandbox.snapshot()["id"]
    sandbox.remove()
    return snapshot


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_java_and_requests_trust_it_without_a_word(daemon, compiled):
    sandbox = daemon.create_from(compiled, network=READ)
    assert complaints_of_java(sandbox) == ""
    assert "hutch:" in sandbox.run("keytool -list -cacerts -storepass changeit")
    code = "import requests; requests.get('https://a.test').text"
    assert "a page" in daemon.cli.ok("code", sandbox.id, code)
    sandbox.remove()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_jdk_that_comes_later_trusts_it_with_or_without_debians_key_store(daemon, compiled):
    sandbox = daemon.create_from(compiled)
    sandbox.run("sudo rm /etc/ssl/certs/java/cacerts")
    allow(sandbox, "GET a.test")
    assert complaints_of_java(sandbox).startswith("Picked up JAVA_TOOL_OPTIONS")

    # What apt does when it installs a JDK.
    trigger = "/var/lib/dpkg/info/ca-certificates-java.postinst triggered ''"
    sandbox.run(trigger, user="root")
    assert complaints_of_java(sandbox) == ""
    sandbox.remove()


GO = """package main

import ("io"; "log"; "net/http"; "os")

func main() {
    reply, err := http.Get("https://a.test/")
    if err != nil { log.Fatal(err) }
    io.Copy(os.Stdout, reply.Body)
}
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(not shutil.which("go"), reason="this host has no Go compiler")
def test_a_static_go_program_trusts_it_in_an_image_without_certificates(create, tmp_path):
    (tmp_path / "get.go").write_text(GO)
    env = {**os.environ, "CGO_ENABLED": "0", "GOCACHE": str(tmp_path / "cache")}
    subprocess.run(["go", "build", "get.go"], cwd=tmp_path, env=env, check=True)
    sandbox = create(network=READ)
    sandbox.write("get", (tmp_path / "get").read_bytes())
    assert sandbox.run("chmod +x get && env -i ./get") == "a page"


GRPC_SERVER = """
import concurrent.futures, grpc, pathlib, sys

upper = grpc.unary_unary_rpc_method_handler(lambda text, _: text.upper())
server = grpc.server(concurrent.futures.ThreadPoolExecutor())
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Text", {"Upper": upper})])
certificate, key = (pathlib.Path(path).read_bytes() for path in sys.argv[2:])
server.add_secure_port(sys.argv[1], grpc.ssl_server_credentials([(key, certificate)]))
server.start()
print(flush=True)
sys.stdin.read()
"""

CLIENTS = """
import grpc, httpx

print(httpx.get("https://a.test/").text)
channel = grpc.secure_channel("rpc.test:50051", grpc.ssl_channel_credentials())
print(channel.unary_unary("/Text/Upper")(b"called").decode())
try:
    channel.unary_unary("/Text/Delete")(b"")
except grpc.RpcError as error:
    print(error.code().name)
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_httpx_and_grpc_trust_it_and_a_path_names_a_grpc_method(daemon, internet, create, tmp_path):
    sandbox = create(template="base", network={"allow": ["a.test", "rpc.test/Text/Upper"]})
    version = sandbox.run("python3 -V").split()[1]
    wheels = [f"{name}=={importlib.metadata.version(name)}" for name in ("grpcio", "httpx")]
    options = ["--no-compile", "--only-binary=:all:", "--python-version", version, "-t", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, *wheels], check=True)
    daemon.cli.ok("cp", tmp_path, f"{sandbox.id}:clients")

    words = [f"{internet.address_of('rpc.test')}:50051", *internet.certificate("rpc.test")]
    with internet.outside.entered():
        server = subprocess.Popen(
            [sys.executable, "-c", GRPC_SERVER, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
    with server:
        server.stdout.readline()
        printed = sandbox.run(["python3", "-c", CLIENTS], env={"PYTHONPATH": "clients"})
    assert printed.splitlines() == ["a page", "CALLED", "PERMISSION_DENIED"]
