"""What a build takes in: its context, its downloads, and registries that falter."""

import io
import socket
import struct
import tarfile
import time
from collections import defaultdict

import pytest

from harness.builds import attempt
from harness.images import Image, file, tar
from harness.network import Handler, temporary_internet

BLOBS = {}
MANIFEST = Image([tar(file("hello", "hello" * 1000))]).store(BLOBS)["digest"]

# By the first part of a path: what the server does to the next requests, and when it was asked.
FAULTS = defaultdict(list)
ASKED = defaultdict(list)


class Server(Handler):
    def do_GET(self):
        if self.path == "/v2/":
            self.reply(b"{}")
            return
        name, _, rest = self.path.removeprefix("/v2").lstrip("/").partition("/")
        version = rest.rpartition("/")[2]
        body = BLOBS.get(MANIFEST if version == "latest" else version, b"a page")
        ASKED[name].append(time.monotonic())
        match FAULTS[name].pop(0) if FAULTS[name] else None:
            case None:
                self.reply(body, kind="application/vnd.oci.image.manifest.v1+json")
            case "reset":
                self.break_off(body)
            case (status, headers):
                self.send_response(status)
                for header in {**headers, "Content-Length": "0"}.items():
                    self.send_header(*header)
                self.end_headers()

    def break_off(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2])
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


@pytest.fixture(scope="module")
def internet():
    with temporary_internet() as internet:
        internet.serve("registry.test", 443, Server, tls=True)
        internet.serve("allowed.test", 80, Server)
        internet.serve("other.test", 80, Server)
        internet.serve_on_host(5000, Server)
        yield internet


@pytest.fixture(scope="module")
def daemon(internet):
    return internet.daemon(max_template_size="32M", build_memory="256M")


def test_add_has_no_network_unless_the_build_allows_it(internet, daemon):
    error = attempt(daemon.api, "x", "FROM scratch\nADD http://other.test/closed /").error
    assert error["code"] == "denied" and "--allow other.test:80" in error["message"]
    assert "other.test" not in internet.lookups


def test_a_redirect_of_add_is_held_to_the_builds_rules(internet, daemon):
    FAULTS["moved"] = [(302, {"Location": "http://other.test/beyond"})]
    dockerfile = "FROM scratch\nADD http://allowed.test/moved /"
    error = attempt(daemon.api, "x", dockerfile, allow=["allowed.test"]).error
    assert error["code"] == "denied" and "--allow other.test:80" in error["message"]
    assert ASKED["moved"] and not ASKED["beyond"]


def test_the_daemon_outlasts_a_registrys_bad_moments(daemon):
    FAULTS["flaky"] = [(429, {"Retry-After": "2"}), None, (503, {}), None, "reset"]
    assert attempt(daemon.api, "flaky", image="registry.test/flaky").version
    assert not FAULTS["flaky"] and ASKED["flaky"][1] - ASKED["flaky"][0] >= 2


def test_the_client_outlasts_them_too(internet, daemon):
    FAULTS["client"] = [(503, {}), (429, {"Retry-After": "1"}), None, None, "reset"]
    with internet.host.entered():
        assert daemon.cli.ok("template", "import", "client", "127.0.0.1:5000/client") == "client"
    assert not FAULTS["client"]


def test_a_pause_that_is_too_long_to_wait_out_is_named(daemon):
    FAULTS["spent"] = [(429, {"Retry-After": "21600"})]
    error = attempt(daemon.api, "x", image="registry.test/spent").error
    assert (error["code"], len(ASKED["spent"])) == ("rate_limited", 1)
    assert "a pause of 6h" in error["message"]


@pytest.mark.slow
def test_a_registry_that_stays_down_is_not_the_users_fault(daemon):
    FAULTS["down"] = [(502, {})] * 99
    error = attempt(daemon.api, "x", image="registry.test/down").error
    assert (error["code"], len(ASKED["down"])) == ("upstream_failed", 5)


@pytest.fixture
def send_context(daemon, tmp_path):
    """The Dockerfile is refused only after its context has been sent."""

    def send(*rule_files):
        mark = tmp_path.name
        files = {"Dockerfile": "COPY . /", ".env": "KEY=1", mark: ""}
        for name, text in {**files, **dict.fromkeys(rule_files, "\ufeff.env\r\n")}.items():
            (tmp_path / name).write_text(text)
        result = daemon.cli("template", "build", "x", tmp_path)
        cached = (path for path in daemon.state_dir.glob("build-cache/**/*") if path.is_file())
        sent = [data for path in cached if f"./{mark}\0".encode() in (data := path.read_bytes())]
        return result.stderr, [tarfile.TarFile(fileobj=io.BytesIO(d)).getnames() for d in sent]

    return send


@pytest.mark.parametrize("name", [".DockerIgnore", "dockerfile.DOCKERIGNORE", ".containerignore"])
def test_an_ignore_file_is_obeyed_in_any_letter_case(send_context, name):
    _, (names,) = send_context(name)
    assert "./Dockerfile" in names and "./.env" not in names


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        ([".dockerignore.txt"], "rename it to .dockerignore"),
        (["dockerignore"], "rename it to .dockerignore"),
        ([".dockerignore", ".DockerIgnore"], "differ only in letter case"),
    ],
)
def test_rules_that_would_not_be_obeyed_stop_the_build(send_context, names, advice):
    complaint, sent = send_context(*names)
    assert advice in complaint and sent == []
