"""What a sandbox can reach, in an internet of the tests' own.

The rules for addresses that these tests do not own are in tests/unit/test-network-policy.c.
"""

import json
import random
import re
import socket
import struct
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from socketserver import BaseRequestHandler

import hostile_guest
import pytest
from guest import MB

from harness import ApiError, Sandbox, refused, wait_until
from harness.network import HOST_ADDRESS, PRIVATE, Handler, temporary_internet
from harness.network_packages import PackageServer
from harness.network_proxy import Proxy
from harness.wait import WAIT_TIMEOUT

HOUR_MS = 3_600_000
OPENED_PRIVATE = f"{PRIVATE}.250"
GREETING, ECHO, COUNT, RESET, CLOSED = 23, 7, 8, 9, 10


class Page(Handler):
    def do_GET(self):
        self.reply(bytes(int(self.path[1:])) if self.path[1:].isdigit() else b"a page")

    def do_DELETE(self):
        self.reply(b"deleted")


class Greeting(BaseRequestHandler):
    """Speaks first, as SSH and most databases do."""

    def handle(self):
        self.request.sendall(b"hello\n")


class Echo(BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)


class Count(BaseRequestHandler):
    """Answers only after a half-close."""

    def handle(self):
        self.request.sendall(b"%d" % len(self.request.makefile("rb").read()))


class Reset(BaseRequestHandler):
    def handle(self):
        self.request.recv(1)
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()


@pytest.fixture(scope="module")
def internet():
    with temporary_internet() as net:
        net.records["inside.test"] = [f"{PRIVATE}.1"]
        net.records["opened.test"] = [OPENED_PRIVATE]
        for name in ("a.test", "www.a.test", "b.test", "inside.test", "opened.test"):
            net.serve(name, GREETING, Greeting)
        for port, handler in ((80, Page), (ECHO, Echo), (COUNT, Count), (RESET, Reset)):
            net.serve("a.test", port, handler)
        net.serve("a.test", 443, Page, tls=True)
        net.records["alias.test"] = net.records["a.test"]
        net.serve("b.test", ECHO, Echo)
        yield net


@pytest.fixture(scope="module")
def daemon(internet):
    return internet.daemon(
        listen="127.0.0.1:0", allow_private=OPENED_PRIVATE, e2b_internet="b.test"
    )


@pytest.fixture(scope="module")
def box(daemon):
    return daemon.create(timeout_ms=HOUR_MS)


@pytest.fixture(scope="module")
def base_box(daemon):
    return daemon.create(template="base", timeout_ms=HOUR_MS)


@pytest.fixture
def tenant(daemon, internet, request):
    """The API as a new tenant, whose `name` is the test's."""
    with internet.host.entered():
        name = f"t{abs(hash(request.node.name))}"
        api = daemon.tenant(name)
        api.name = name
        yield api
        for sandbox in api.get("/sandboxes"):
            api.delete(f"/sandboxes/{sandbox['id']}")


def allow(sandbox, *rules, **policy):
    sandbox.api.put(f"{sandbox.route}/network", {"allow": rules, **policy})


def greeting(sandbox, host, port=GREETING):
    """What the server says, or else what the client complains of."""
    result = sandbox.exec(["nc", host, str(port), "-e", "sh", "-c", "cat >&2"])
    return result["stderr"].strip()


def events(sandbox, kind):
    lines = sandbox.api.download("/events", sandbox=sandbox.id, type=f"network.{kind}", last=9999)
    return [json.loads(line)["details"] for line in lines.splitlines()]


def await_event(sandbox, kind, **members):
    def find():
        return [event for event in events(sandbox, kind) if members.items() <= event.items()]

    return wait_until(find, f"there is an event network.{kind} with {members}")[-1]


class Line:
    """A connection that a guest holds open to an echo server."""

    def __init__(self, sandbox, host):
        self.sandbox = sandbox
        self.pid = sandbox.start(["nc", host, str(ECHO)], stdin=True)
        self.assert_open()

    def assert_open(self):
        word = random.randbytes(8).hex().encode()
        self.sandbox.send(self.pid, word)
        with self.sandbox.output(self.pid, follow=True) as output:
            output.read_until(word)

    def await_end(self):
        wait_until(lambda: "exit" in self.sandbox.processes()[self.pid], "the connection has ended")

    def close(self):
        self.sandbox.signal(self.pid, 9)


# The rules


def test_a_new_sandbox_reaches_nothing_and_no_name_is_looked_up_for_it(box, internet):
    address = internet.address_of("a.test")
    assert "bad address" in greeting(box, "data-1234.a.test")
    assert "Network is unreachable" in greeting(box, address)
    assert not box.succeeds(["ping", "-c1", address])
    assert "data-1234.a.test" not in internet.lookups
    assert events(box, "denied") == [
        {"host": "data-1234.a.test", "reason": "not_allowed"},
        {"host": address, "port": GREETING, "reason": "not_allowed"},
    ]


@pytest.mark.parametrize(
    ("allowed", "denied", "reached"),
    [
        (["A.Test."], [], ["a.test"]),
        (["*.a.test", "b.test:80"], [], ["www.a.test"]),
        (["203.0.113.0/24:20-25"], [], ["address"]),
        (["internet"], ["*.a.test", "b.test:23"], ["a.test", "address"]),
        (["internet"], ["203.0.113.0/24"], []),
    ],
)
def test_rules_match_names_subdomains_ports_and_ranges(box, internet, allowed, denied, reached):
    hosts = {name: name for name in ("a.test", "www.a.test", "b.test")}
    hosts["address"] = internet.address_of("a.test")
    allow(box, *allowed, deny=denied)
    assert [name for name, host in hosts.items() if greeting(box, host) == "hello"] == reached


def test_private_addresses_and_the_hosts_own_are_closed_unless_the_operator_lists_them(
    box, internet
):
    internet.records.update({"loop.test": ["127.0.0.1"], "own.test": [HOST_ADDRESS]})
    with internet.host.entered():
        on_the_host = socket.create_server(("", GREETING))
    with on_the_host:
        allow(box, "internet", "inside.test", f"{PRIVATE}.0/24")
        for host in ("inside.test", f"{PRIVATE}.1", "loop.test", "own.test", HOST_ADDRESS):
            assert greeting(box, host) != "hello"
            await_event(box, "denied", host=host, reason="internal")
        on_the_host.setblocking(False)
        with pytest.raises(BlockingIOError):
            on_the_host.accept()
    assert greeting(box, "opened.test") == "hello"


def test_a_name_that_turns_to_a_private_address_after_its_lookup_is_refused(box, internet):
    internet.records["turncoat.test"] = internet.records["a.test"]
    allow(box, "turncoat.test")
    fake_ip = re.search(r"198\.19\.[\d.]+", box.run("nslookup -type=a turncoat.test"))[0]
    assert greeting(box, fake_ip) == "hello"
    internet.records["turncoat.test"] = internet.records["inside.test"]
    assert "unreachable" in greeting(box, fake_ip)
    await_event(box, "denied", host="turncoat.test", port=GREETING, reason="internal")


def test_of_several_addresses_one_that_is_public_and_answers_is_used(box, internet):
    good = internet.address_of("a.test")
    internet.records["many.test"] = [f"{PRIVATE}.1", internet.address_of("nobody.test"), good]
    allow(box, "many.test")
    assert greeting(box, "many.test") == "hello"
    assert await_event(box, "connected", host="many.test")["address"] == good


def test_on_tls_the_server_name_must_be_the_allowed_name(base_box):
    allow(base_box, "a.test")
    assert base_box.run("curl -sS https://a.test/") == "a page"
    assert not base_box.succeeds("curl -sSk --connect-to b.test:443:a.test:443 https://b.test/")
    assert "b.test" in await_event(base_box, "denied", host="a.test", reason="refused")["hint"]


def test_a_bad_rule_is_named_and_changes_nothing(box):
    allow(box, "a.test")
    with refused(400, "invalid", "'https://b.test/'.*scheme"):
        allow(box, "b.test", "https://b.test/")
    assert box.describe()["network"] == {"allow": ["a.test"], "deny": []}


# Requests


def statuses(sandbox, *requests):
    """Each request is curl's arguments."""
    each = "-s -o /dev/null -w '%{http_code} ' --path-as-is"
    command = "curl " + " --next ".join(f"{each} {request}" for request in requests)
    return [int(status) for status in sandbox.exec(command)["stdout"].split()]


def test_a_names_rule_reaches_no_other_name_inside_tls(base_box):
    allow(base_box, "a.test")
    assert statuses(base_box, "https://a.test/", "-H 'Host: b.test' https://a.test/") == [200, 421]


def test_a_rule_allows_only_its_methods_and_paths(daemon, base_box):
    daemon.cli.ok("network", "set", base_box.id, "--allow", "get A.test/v1/*, DELETE a.test/v2")
    assert base_box.describe()["network"]["allow"] == ["GET a.test/v1/*", "DELETE a.test/v2"]
    assert statuses(
        base_box,
        "https://a.test/v1/x",
        "-X DELETE 'https://a.test/v1/x?token=hidden'",
        "https://a.test/v1/../v2",
        "-H 'X-HTTP-Method-Override: DELETE' https://a.test/v1/x",
        "-X DELETE http://a.test/v2",
        "http://a.test/v2",
    ) == [200, 403, 403, 403, 200, 403]
    assert await_event(base_box, "denied", method="DELETE") == {
        "host": "a.test",
        "port": 443,
        "method": "DELETE",
        "path": "/v1/x",
        "reason": "not_allowed",
    }
    shown = daemon.cli.ok("events", base_box.id, "--type", "network.denied")
    assert "--allow 'DELETE a.test:443/v1/x'" in shown and "hidden" not in shown


def test_a_rule_with_a_path_lets_no_other_protocol_through(box):
    allow(box, "a.test/v1")
    assert "word" not in box.exec(f"echo word | nc a.test {ECHO}")["stdout"]
    await_event(box, "denied", port=ECHO, reason="refused")


def test_a_denied_path_holds_under_internet_by_any_name_and_spelling(base_box, internet):
    allow(base_box, "internet", deny=["a.test/admin"])
    address = internet.address_of("a.test")
    allowed, *others = statuses(
        base_box,
        "https://a.test/administrator",
        "https://a.test/admin",
        "https://a.test/./%41dmin/x",
        f"-k -H 'Host: a.test' https://{address}/admin",
        f"--resolve a.test:443:{address} https://a.test/admin",
        "-H 'Host: a.test' http://alias.test/admin",
    )
    assert allowed == 200 and others[:2] == [403, 403] and 200 not in others
    assert await_event(base_box, "denied", path="/admin")["rule"] == "a.test/admin"
    assert base_box.run(f"nc -d b.test {GREETING}") == "hello"


def test_only_internet_and_passthrough_show_the_servers_own_certificate(base_box, internet):
    def is_unread(rule):
        allow(base_box, rule)
        return base_box.succeeds("curl --cacert /tmp/ca.pem https://a.test/")

    base_box.write("/tmp/ca.pem", internet.authority.read_bytes())
    assert [is_unread(rule) for rule in ("a.test", "internet", "passthrough a.test")] == [
        False,
        True,
        True,
    ]
    assert not base_box.succeeds("curl -k --connect-to b.test:443:a.test:443 https://b.test/")


def test_a_server_with_a_private_authority_fails_with_remedies_that_work(base_box, internet):
    internet.serve_self_signed("private.test", Page)
    allow(base_box, "private.test")
    answer = base_box.run("curl -sS https://private.test/")
    assert "upstream-ca" in answer and "passthrough private.test" in answer
    assert "upstream-ca" in await_event(base_box, "failed", host="private.test")["error"]
    allow(base_box, "passthrough private.test")
    assert base_box.run("curl -sSk https://private.test/") == "a page"


def test_an_open_connection_gains_requests_and_is_cut_when_it_loses_some(daemon, box):
    def ask(path, answer):
        box.send(pid, f"GET {path} HTTP/1.1\r\nHost: a.test\r\n\r\n".encode())
        with box.output(pid, follow=True) as output:
            output.read_until(answer)

    allow(box, "a.test/one")
    pid = box.start(["nc", "a.test", "80"], stdin=True)
    ask("/two", b"The rule 'GET a.test:80/two' would")
    daemon.cli.ok("network", "allow", box.id, "GET a.test:80/two")
    ask("/two", b"a page")
    daemon.cli.ok("network", "deny", box.id, "a.test/two")
    await_event(box, "closed", host="a.test", port=80, end="cut")


# Connections


def test_a_closed_port_and_an_unknown_name_fail_as_they_would_anywhere(box):
    allow(box, "*.test")
    assert "Connection refused" in greeting(box, "a.test", CLOSED)
    assert "bad address" in greeting(box, "unknown.test")
    assert "refused" in await_event(box, "failed", host="a.test", port=CLOSED)["error"]


def test_a_half_close_passes_and_the_event_counts_the_bytes(box):
    allow(box, "*.test:8")
    assert box.run(f"head -c 100000 /dev/zero | nc a.test {COUNT}") == "100000"
    assert await_event(box, "closed", port=COUNT) == {
        "host": "a.test",
        "port": COUNT,
        "rule": "*.test:8",
        "bytes_sent": 100000,
        "bytes_received": 6,
        "end": "finished",
    }


def test_bytes_flow_both_ways_at_once_unchanged(box):
    data = random.Random(1).randbytes(4 * MB)
    allow(box, "a.test")
    box.write("/tmp/sent", data)
    box.run(f"nc a.test {ECHO} < /tmp/sent > /tmp/echoed")
    assert box.read("/tmp/echoed") == data


def test_a_reset_by_the_server_is_no_clean_end(base_box):
    allow(base_box, "a.test")
    result = base_box.exec(["bash", "-c", f"exec 3<>/dev/tcp/a.test/{RESET}; echo >&3; cat <&3"])
    assert "Connection reset by peer" in result["stderr"]


def test_a_container_behind_a_bridge_has_the_same_network(base_box):
    allow(base_box, "a.test:80")
    base_box.run(
        """set -e
        echo 1 > /proc/sys/net/ipv4/ip_forward
        printf '%s\\n' 'netns add inner' 'link add br0 up type bridge' \\
            'address add 10.88.0.1/16 dev br0' \\
            'link add outer up master br0 type veth peer name eth0 netns inner' | ip -batch -
        printf '%s\\n' 'link set eth0 up' 'address add 10.88.0.2/16 dev eth0' \\
            'route add default via 10.88.0.1' | ip -n inner -batch -""",
        user="root",
    )
    inside = "ip netns exec inner curl -sS"
    assert base_box.run(f"{inside} a.test/300000 | wc -c", user="root") == "300000"
    assert "Could not connect" in base_box.exec(f"{inside} a.test:81", user="root")["stderr"]


def test_a_change_of_rules_cuts_only_what_is_no_longer_allowed(box, daemon):
    allow(box, "*.test")
    kept, cut = Line(box, "a.test"), Line(box, "b.test")
    daemon.cli.ok("network", "deny", box.id, "b.test")
    cut.await_end()
    kept.assert_open()
    kept.close()
    await_event(box, "closed", host="b.test", end="cut")


def test_a_pause_resets_connections_and_the_rules_last_through_it_and_into_forks(box):
    allow(box, "a.test")
    line = Line(box, "a.test")
    box.pause()
    box.resume()
    line.await_end()
    (fork,) = box.fork()
    for sandbox in (box, fork):
        assert [greeting(sandbox, host) == "hello" for host in ("a.test", "b.test")] == [
            True,
            False,
        ]
    fork.remove()


# Limits


def test_connections_past_the_limit_are_refused_until_one_ends(box):
    allow(box, "a.test", max_connections=2)
    first, second = Line(box, "a.test"), Line(box, "a.test")
    assert greeting(box, "a.test") != "hello"
    await_event(box, "denied", reason="limit")
    first.close()
    wait_until(lambda: greeting(box, "a.test") == "hello", "there is room again")
    second.close()


@pytest.mark.slow
def test_200_connections_are_open_at_once_and_a_pause_resets_them_all(base_box):
    script = f"""
import socket
held = [socket.create_connection(("a.test", {ECHO})) for _ in range(200)]
for number, connection in enumerate(held):
    connection.sendall(b"%d" % number)
assert [int(connection.recv(9)) for connection in held] == list(range(200))
print("held", flush=True)
for connection in held:
    try:
        connection.recv(1)
    except ConnectionResetError:
        print("reset")
"""
    allow(base_box, "a.test")
    pid = base_box.start(["python3", "-c", script])
    with base_box.output(pid, follow=True) as output:
        output.read_until(b"held")
    base_box.pause()
    base_box.resume()
    with base_box.output(pid, follow=True) as output:
        output.read_until(b"reset\n" * 200)


def test_a_download_is_no_faster_than_the_limit(box):
    allow(box, "a.test", bytes_per_second=100_000)
    started = time.monotonic()
    assert box.run("wget -qO- a.test/250000 | wc -c") == "250000"
    assert time.monotonic() - started > 1.4


def test_the_operators_cap_bounds_a_tenants_rules_and_cuts_at_once(tenant, daemon):
    daemon.cli.ok("network", "cap", tenant.name, "--allow", "*.test,pip")
    with refused(403, "denied", r"'internet'.*may allow \*\.test,pip"):
        tenant.post("/sandboxes", {"template": "tiny", "network": {"allow": ["internet"]}})
    made = tenant.post("/sandboxes", {"template": "tiny", "network": {"allow": ["a.test"]}})
    sandbox = Sandbox(tenant, made["id"])
    with refused(403, "denied", "'npm'"):
        tenant.call("PATCH", f"{sandbox.route}/network", {"add": {"allow": ["npm"]}})
    line = Line(sandbox, "a.test")
    daemon.cli.ok("network", "cap", tenant.name, "--allow", "b.test")
    line.await_end()
    assert greeting(sandbox, "a.test") != "hello"
    await_event(sandbox, "denied", host="a.test", reason="capped")
    assert daemon.cli.json("network", "cap", tenant.name, "--reset", "--json")["allow"] == [
        "internet"
    ]


def test_a_cap_bounds_requests_and_withholds_passing_through(tenant, daemon):
    def create(*rules):
        return tenant.post("/sandboxes", {"template": "tiny", "network": {"allow": rules}})

    daemon.cli.ok("network", "cap", tenant.name, "--allow", "GET a.test,b.test")
    for rule in ("a.test", "POST a.test/x", "passthrough b.test"):
        with refused(403, "denied", f"'{rule}' is beyond"):
            create(rule)
    sandbox = Sandbox(tenant, create("GET a.test:80")["id"])
    daemon.cli.ok("network", "cap", tenant.name, "--allow", "internet", "--deny", "*/private")
    assert sandbox.run("wget -qO- a.test/public; wget -qO- a.test/private || true") == "a page"
    await_event(sandbox, "denied", path="/private", reason="capped")


# The clients


def test_the_client_gives_changes_and_lists_rules(daemon, box):
    hutch = daemon.cli
    assert hutch.ok("run", "-t", "tiny", "--allow", "a.test:80", "--", "wget", "-qO-", "a.test")
    hutch.ok("network", "set", box.id, "--allow", "pip, b.test", "--bandwidth", "1M")
    hutch.ok("network", "deny", box.id, "B.test", "*.a.test")
    hutch.ok("network", "allow", box.id, "npm")
    hutch.ok("network", "rm", box.id, "pip")
    assert [line.split(None, 1) for line in hutch.ok("network", "ls", box.id).splitlines()[1:]] == [
        ["allow", "npm"],
        ["deny", "b.test"],
        ["deny", "*.a.test"],
        ["bandwidth", "1 MB"],
    ]
    assert "no network rule 'pip'" in hutch("network", "rm", box.id, "pip").stderr
    greeting(box, "wanted.test")
    assert "--allow wanted.test" in hutch.ok("events", box.id)


def test_e2bs_options_become_rules_and_its_internet_is_what_the_operator_grants(tenant):
    def e2b(method, route, body):
        connection = HTTPConnection(tenant.address, timeout=WAIT_TIMEOUT)
        with closing(connection):
            connection.request(method, route, json.dumps(body), tenant.headers)
            return connection.getresponse().read()

    def rules_after(**options):
        e2b("PUT", f"/sandboxes/{sandbox.id}/network", options)
        return list(sandbox.describe()["network"].values())

    sandbox = Sandbox(
        tenant, json.loads(e2b("POST", "/sandboxes", {"templateID": "tiny"}))["sandboxID"]
    )
    assert [greeting(sandbox, host) == "hello" for host in ("a.test", "b.test")] == [False, True]
    assert rules_after(allow_internet_access=False) == [[], []]
    assert rules_after(allowOut=["a.test"], denyOut=["0.0.0.0/0"]) == [["a.test"], []]
    narrowed = {"allowOut": ["GET a.test"], "denyOut": ["0.0.0.0/0", "b.test", "a.test/admin"]}
    assert rules_after(**narrowed) == [["GET a.test"], ["a.test/admin"]]
    assert rules_after(allowOut=["0.0.0.0/0"]) == [["b.test", "internet"], []]
    assert rules_after(denyOut=["203.0.113.0/24"]) == [["b.test"], ["203.0.113.0/24"]]


# Programs as they are


@pytest.fixture(scope="module")
def packages(internet, tmp_path_factory):
    return PackageServer(internet, tmp_path_factory.mktemp("packages"))


def needs_preset(sandbox, preset, command, **options):
    """Returns the output of a command that fails without the preset, and succeeds with it."""
    allow(sandbox, "a.test")
    assert not sandbox.succeeds(command, **options)
    allow(sandbox, preset)
    return sandbox.run(command, **options)


def test_git_clones_over_https_and_pushes_only_with_a_rule_for_that(base_box, packages):
    packages.serve_git()
    command = "git clone -q https://github.com/acme/greeting.git cloned && cat cloned/README"
    assert needs_preset(base_box, "github", command) == "hello"

    push = "git -C cloned push origin HEAD:refs/heads/pushed"
    assert "403" in base_box.exec(push)["stderr"]
    assert "POST /acme/greeting.git/git-receive-pack" not in packages.received
    allow(base_box, "github", "POST github.com/acme/greeting.git/git-receive-pack")
    base_box.run(push)


def test_pip_installs_when_allowed(base_box, packages):
    packages.serve_pip()
    command = "pip install -q --retries 0 --no-compile greeting && python3 -m greeting"
    assert needs_preset(base_box, "pip", command) == "hello"


@pytest.mark.slow
def test_uv_installs_when_allowed(base_box, packages):
    packages.serve_pip()
    allow(base_box, "pip")
    assert "hello" in base_box.run("uv pip install -q --target uv greeting && cat uv/greeting.py")


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_npm_installs_and_audits_but_does_not_publish(base_box, packages):
    packages.serve_npm()
    command = "npm install -s --no-audit --fetch-retries 0 greeting && node node_modules/greeting"
    assert needs_preset(base_box, "npm", command) == "hello"
    assert base_box.run("npm audit") == "found 0 vulnerabilities"
    assert "POST /-/npm/v1/security/advisories/bulk" in packages.received

    base_box.write("mine/package.json", b'{"name": "greeting", "version": "2.0.0"}')
    published = base_box.exec("npm publish ./mine --//registry.npmjs.org/:_authToken=stolen")
    assert "E403" in published["stderr"]
    assert "PUT /greeting" not in packages.received
    await_event(base_box, "denied", method="PUT", path="/greeting")


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_apt_installs_when_allowed(base_box, packages, scheme):
    base_box.write("/tmp/sources.list", packages.serve_apt(scheme).encode())
    apt = "apt-get -qq -o Dir::Etc::SourceList=/tmp/sources.list -o Dir::Etc::SourceParts=-"
    command = f"({apt} update && {apt} install greeting) >&2 && cat /usr/share/greeting"
    assert needs_preset(base_box, "apt", command, user="root") == "hello"
    base_box.run("dpkg --purge greeting && rm -r /var/lib/apt/lists/*", user="root")


@pytest.mark.slow
def test_git_clones_over_ssh_only_with_a_rule_for_that_port(base_box, packages):
    key = base_box.run("ssh-keygen -q -t ed25519 -N '' -f /tmp/key && cat /tmp/key.pub")
    ssh = {"GIT_SSH_COMMAND": "ssh -i /tmp/key -o StrictHostKeyChecking=no"}
    command = f"git clone -q {packages.serve_ssh(key)} by-ssh && cat by-ssh/README"
    allow(base_box, "github")
    assert not base_box.succeeds(command, env=ssh)
    allow(base_box, "github.com:22")
    assert base_box.run(command, env=ssh) == "hello"


# A guest that has replaced its agent


def impersonate_agent(sandbox, requests):
    """The guest opens a stream with each of the requests, and closes none."""
    texts = [json.dumps(request).encode() for request in requests]
    frames = [
        hostile_guest.frame(1000 + 2 * n, hostile_guest.OPEN, text) for n, text in enumerate(texts)
    ]
    sandbox.write("/tmp/frames", b"".join(frames))
    source = Path(hostile_guest.__file__).read_text()
    stream = sandbox.stream(["python3", "-S", "-c", source, "replay"], user="root")
    stream.read_until(b"ready")
    with suppress(ApiError):
        sandbox.write("/tmp/go", b"")
    return stream


def test_a_replaced_agent_gets_no_lookup_and_no_address_that_the_rules_deny(daemon, internet):
    private = ["inside.test", "10.9.8.1", "0xa090801", "012.9.2049", "::ffff:a09:801"]
    unlisted = ["secret.a.test", "b.test"]
    malformed = ["secret\n.b.test", "secret b.test", "secret." * 40 + "b.test", "", 7]
    sandbox = daemon.create(
        template="base", network={"allow": ["internet"], "deny": ["*.a.test", "b.test"]}
    )
    internet.lookups.clear()
    requests = [
        {"op": op, "host": host, "port": GREETING}
        for op in ("net.lookup", "net.connect")
        for host in [*malformed, *private, *unlisted, "a.test"]
    ]
    with impersonate_agent(sandbox, requests):
        wait_until(
            lambda: len(events(sandbox, "denied")) == 2 * len(private + unlisted), "all are denied"
        )
        await_event(sandbox, "connected", host="a.test")
        assert len(events(sandbox, "connected")) == 1
        assert set(internet.lookups) == {"inside.test", "a.test"}
        sandbox.remove()


# The daemon's own settings. This comes last, as it restarts the daemon.


def test_after_a_restart_the_rules_hold_and_a_proxy_gets_the_checked_address(daemon, internet, box):
    proxy = Proxy(internet, "proxy.test", 3128)
    allow(box, "a.test", "inside.test")
    daemon.restart(proxy="http://proxy.test:3128")
    assert [greeting(box, host) == "hello" for host in ("a.test", "b.test", "inside.test")] == [
        True,
        False,
        False,
    ]
    daemon.restart(proxy_resolves="yes")
    assert greeting(box, "a.test") == "hello"
    assert proxy.targets == [f"{internet.address_of('a.test')}:{GREETING}", f"a.test:{GREETING}"]
