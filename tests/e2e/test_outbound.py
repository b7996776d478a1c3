"""Workers that answer a sandbox's requests, in an internet of the tests' own."""

import hashlib
import hmac
import json
import secrets
from urllib.parse import quote

import pytest

from harness import isolate, refused
from harness.network import PUBLIC, temporary_internet
from harness.outbound import Site, deploy, events, example, site
from harness.preview import UPGRADE
from harness.wait import WAIT_TIMEOUT
from harness.worker import Worker

VALUE = "sk-" + secrets.token_hex(16)

MIRROR = """
export default {
  async fetch(request, env, ctx) {
    const url = new URL(request.url);
    if (url.pathname === "/throw") throw new Error("a private detail");
    if (url.pathname === "/loop") for (;;);
    if (url.pathname === "/forged")
      return new Response("", { status: 502, headers: { "Hutch-Error": "forged" } });
    if (url.pathname === "/echo") return new Response(request.body);
    if (url.pathname === "/socket") {
      const [client, server] = Object.values(new WebSocketPair());
      server.accept();
      server.onmessage = (event) => server.send(`${ctx.sandbox.name}: ${event.data}`);
      return new Response(null, { status: 101, webSocket: client });
    }
    const headers = Object.fromEntries(request.headers);
    return Response.json({ url: request.url, headers, sandbox: ctx.sandbox ?? null });
  },
};
"""
FORWARD = "export default { fetch: (request) => fetch(request) }"
METADATA = {"customer": 'Zoë "Z" 100%\r\nX: y'}

seen = []


def saying(text):
    return f"export default {{ fetch: () => new Response('{text}') }}"


@pytest.fixture(scope="module")
def internet():
    with temporary_internet() as internet:
        for name in ("api.test", "real.test", "api.llm.example", "store.example"):
            internet.serve(name, 443, site(seen), tls=True)
            internet.serve(name, 80, site(seen))
        internet.records["front.test"] = internet.records["api.test"]
        yield internet


@pytest.fixture(scope="module")
def daemon(internet):
    daemon = internet.daemon(listen="127.0.0.1:0")
    daemon.api.put("/secrets/api-key", {"host": "api.test", "value": VALUE})
    deploy(daemon, "mirror", MIRROR, "--cpu-time", "500ms")
    deploy(daemon, "forward", FORWARD, "--allow", "real.test")
    return daemon


@pytest.fixture(scope="module")
def box(daemon):
    """A machine. api.test has a real server, a rule and a secret, which the worker comes before."""
    routes = ("api.test=mirror", "*.mock.test=mirror", f"{PUBLIC}.250=mirror", "real.test=forward")
    options = [
        *("-t", "base", "--name", "box", "--timeout", "1h"),
        *("--secret", "api-key", "--allow", "api.test,front.test"),
        *(f"--outbound={route}" for route in routes),
        *(f"--metadata={key}={value}" for key, value in METADATA.items()),
    ]
    return daemon.sandbox(daemon.cli.ok("create", *options))


@pytest.fixture(autouse=True)
def _nothing_seen():
    seen.clear()


def fetched(daemon, outbound, url, init=None, **options):
    """The status and the body of an isolate's request, or the reason why it was rejected."""
    code = f"""console.log(JSON.stringify(await fetch({json.dumps(url)}, {json.dumps(init or {})})
        .then(async (reply) => [reply.status, await reply.text()]).catch(String)))"""
    return json.loads(isolate.run(daemon.api, code, outbound=outbound, **options).text)


def test_the_worker_sees_a_machines_real_urls_and_who_asks(internet, daemon, box):
    urls = [
        "https://a.mock.test/x?y=1",
        "http://a.mock.test/",
        "https://b.mock.test:8443/",
        f"https://{PUBLIC}.250/",
    ]
    in_http_2 = "http://c.mock.test/"
    forged = quote(json.dumps({"id": "other"}))
    each = f"-sS -H 'Hutch-Sandbox: {forged}' -w '\\n%{{http_version}}\\n'"

    lines = box.run(
        f"curl {each} {' '.join(urls)} --next {each} --http2-prior-knowledge {in_http_2}"
    ).splitlines()

    replies = [json.loads(line) for line in lines[::2]]
    assert [reply["url"] for reply in replies] == [*urls, in_http_2]
    assert lines[-1] == "2"
    for reply in replies:
        assert reply["sandbox"] == {"id": box.id, "name": "box", "metadata": METADATA}
        assert "hutch-sandbox" not in reply["headers"]
    assert not [name for name in internet.lookups if name.endswith("mock.test")]
    assert box.describe()["outbound"]["*.mock.test"] == "mirror"
    connected = {"host": "b.mock.test", "port": 8443, "worker": "mirror"}
    assert connected in events(daemon, box, "network.connected")


def test_no_rule_spelling_or_protocol_leads_a_machine_past_the_worker(box):
    answered = box.run("curl -sS https://API.test./ http://api.test/ https://api.test:444/")
    box.exec(
        """curl -H 'Host: api.test' http://front.test/
        curl --connect-to api.test:443:front.test:443 -k https://api.test/
        curl -k -H 'Host: api.test' https://front.test/
        printf 'SSH-2.0-x\\r\\n' | nc -N api.test 80"""
    )

    assert answered.count('"name":"box"') == 3 and VALUE not in answered
    assert seen == []


@pytest.mark.parametrize(("path", "cause"), [("/throw", "threw"), ("/loop", "CPU")])
def test_a_machines_request_fails_with_the_worker(daemon, box, path, cause):
    answer = box.run(f"curl -sS -w %{{http_code}} https://api.test{path}")

    assert answer.endswith("502") and "the outbound worker 'mirror'" in answer and cause in answer
    assert "private detail" not in answer and seen == []
    assert cause in events(daemon, box, "network.failed")[-1]["error"]


@pytest.mark.slow
def test_a_machine_streams_through_a_worker_and_its_hang_up_arrives(box):
    box.run(
        """head -c 2000000 /dev/urandom > sent
        curl -sS --data-binary @sent https://real.test/echo | cmp - sent"""
    )

    box.run(
        """curl -sSN https://real.test/hold/machine -o held &
        until test -s held; do sleep 0.05; done; kill $!"""
    )

    assert Site.hang_ups.get(timeout=WAIT_TIMEOUT) == "/hold/machine"


@pytest.mark.slow
def test_a_machines_http_2_streams_do_not_wait_for_each_other(box):
    code = """const session = require("http2").connect("https://real.test");
        session.request({ ":path": "/hold/2" }).once("data", () => {
            session.request({ ":path": "/beside" }).on("data", (data) => {
                console.log(JSON.parse(data).path);
                process.exit();
            });
        });"""

    assert box.run(["node", "-e", code]) == "/beside"
    assert Site.hang_ups.get(timeout=WAIT_TIMEOUT) == "/hold/2"


@pytest.mark.slow
def test_http_2_streams_count_for_the_limit_on_connections(daemon, box, cleanup):
    cleanup.callback(daemon.api.put, f"{box.route}/network", daemon.api.get(f"{box.route}/network"))
    daemon.api.put(f"{box.route}/network", {"max_connections": 2})
    code = """const session = require("http2").connect("https://real.test");
        const hold = (name) => new Promise((done) => {
            const stream = session.request({ ":path": `/hold/${name}` });
            stream.once("data", () => done(stream));
        });
        Promise.all([hold("a"), hold("b")]).then(() => {
            require("net").connect(80, "real.test")
                .on("connect", () => process.exit(console.log("connected")))
                .on("error", () => process.exit(console.log("refused")));
        });"""

    assert box.run(["node", "-e", code]) == "refused"
    assert {Site.hang_ups.get(timeout=WAIT_TIMEOUT) for _ in "ab"} == {"/hold/a", "/hold/b"}


@pytest.mark.slow
def test_a_machines_websockets_reach_the_worker_and_beyond(box):
    code = """for (const url of ["wss://api.test/socket", "wss://real.test/websocket"])
        await new Promise((done, failed) => {
            const socket = new WebSocket(url);
            socket.onopen = () => socket.send("hello");
            socket.onmessage = (event) => done(console.log(event.data));
            socket.onerror = failed;
        });
        process.exit()"""

    assert box.run(["node", "--input-type=module", "-e", code]) == "box: hello\nHELLO"


@pytest.mark.slow
def test_routes_last_through_pause_rollback_fork_and_restart(daemon, box, cleanup):
    def asker(sandbox):
        return json.loads(sandbox.run("curl -sS https://api.test/"))["sandbox"]["id"]

    snapshot = box.snapshot()["id"]
    box.pause()
    box.resume()
    assert asker(box) == box.id
    box.rollback(snapshot)
    assert asker(box) == box.id
    (fork,) = box.fork()
    cleanup.callback(fork.discard)
    assert asker(fork) == fork.id
    daemon.restart()
    assert asker(box) == box.id
    box.pause()
    box.resume(cold=True)
    assert asker(box) == box.id


@pytest.mark.slow
def test_a_machine_with_nothing_but_a_route_trusts_the_certificate(daemon):
    deploy(daemon, "mock", example("mock.js"))
    command = "run --metadata customer=acme --outbound weather.example=mock -- curl -sS"

    answer = daemon.cli.json(*command.split(), "https://weather.example/today")

    assert answer["for"] == "acme"


def test_the_manuals_mock_answers(daemon):
    deploy(daemon, "mock", example("mock.js"))
    url = "https://weather.example/today"

    _, body = fetched(daemon, {"weather.example": "mock"}, url, metadata={"customer": "acme"})

    assert json.loads(body) == {"url": url, "forecast": "sunny", "for": "acme"}


def test_the_manuals_gate_checks_rewrites_and_forwards_with_its_secret(daemon):
    daemon.api.put("/secrets/llm-key", {"host": "api.llm.example", "value": VALUE})
    deploy(daemon, "gate", example("gate.js"), "--secret", "llm-key")

    def ask(model):
        post = {"method": "POST", "body": json.dumps({"model": model})}
        routes, url = {"api.llm.example": "gate"}, "https://api.llm.example/chat"
        return fetched(daemon, routes, url, post, metadata={"customer": "acme"})

    assert ask("large")[0] == 403 and seen == []
    _, body = ask("small")
    assert json.loads(json.loads(body)["body"]) == {"model": "small", "user": "acme"}
    assert seen[0].headers["Authorization"] == f"Bearer {VALUE}" and VALUE not in body
    assert "Hutch-Sandbox" not in seen[0].headers


def test_the_manuals_signer_signs(daemon):
    deploy(daemon, "sign", example("sign.js"), "--allow", "store.example:443", "-e", "KEY=k")

    assert fetched(daemon, {"store.example": "sign"}, "https://store.example/a")[0] == 200
    assert seen[0].headers["X-Signature"] == hmac.new(b"k", b"GET /a", hashlib.sha256).hexdigest()


def test_an_isolates_fetch_rejects_only_if_the_worker_has_failed(daemon):
    routes = {"api.test": "mirror"}

    assert "its handler threw" in fetched(daemon, routes, "https://api.test/throw")
    assert fetched(daemon, routes, "https://api.test/forged") == [502, ""]


def test_a_reply_that_breaks_off_behind_the_worker_is_not_whole(daemon):
    assert "Error" in fetched(daemon, {"real.test": "forward"}, "https://real.test/broken")


def test_a_visitor_cannot_pose_as_a_sandbox(internet, daemon):
    visitor = Worker(daemon.api, "visited").deploy(MIRROR, public=True)
    forged = {"Hutch-Sandbox": quote(json.dumps({"id": "other"}))}

    with internet.host.entered():
        _, body = visitor.fetch("/", headers=forged)

    assert json.loads(body)["sandbox"] is None


def test_a_worker_forwards_only_where_its_own_rules_allow(daemon):
    everything = {"network": {"allow": ["internet"]}}

    assert "threw" in fetched(daemon, {"*": "forward"}, "https://api.test/", **everything)
    assert seen == []


def test_the_sandboxs_own_denials_come_before_the_worker(daemon):
    options = {"network": {"deny": ["b.mock.test", "a.mock.test/admin"]}}

    def ask(url):
        return fetched(daemon, {"*.mock.test": "mirror"}, url, **options)

    assert ask("https://a.mock.test/")[0] == 200
    assert "denies" in ask("https://a.mock.test/admin") and "denies" in ask("https://b.mock.test/")


def test_an_isolates_websocket_and_socket_reach_the_worker(daemon):
    code = """import { connect } from "cloudflare:sockets";
        const socket = new WebSocket("wss://api.test/socket");
        socket.onopen = () => socket.send("hello");
        console.log(await new Promise((done) => socket.onmessage = (event) => done(event.data)));
        socket.close();
        const raw = connect("api.test:80"), request = "GET /raw HTTP/1.0\\r\\n\\r\\n";
        await raw.writable.getWriter().write(new TextEncoder().encode(request));
        console.log(await new Response(raw.readable).text());
        await raw.close();"""

    text = isolate.run(daemon.api, code, name="talker", outbound={"api.test": "mirror"}).text

    assert text.startswith("talker: hello") and '"url":"http://api.test/raw"' in text


def test_a_websocket_handshake_may_state_its_empty_body(daemon):
    request = (
        "GET /socket HTTP/1.1\r\nHost: api.test\r\nContent-Length: 0\r\n"
        + "".join(f"{name}: {value}\r\n" for name, value in UPGRADE.items())
        + "\r\n"
    )
    code = f"""import net from "node:net";
        const socket = net.connect(80, "api.test");
        socket.write({json.dumps(request)});
        socket.once("data", (data) => process.exit(console.log(String(data))));"""

    assert isolate.run(daemon.api, code, outbound={"api.test": "mirror"}).text.split()[1] == "101"


def test_requests_follow_a_redeploy_and_fail_without_the_worker(daemon, cleanup):
    deploy(daemon, "changing", saying("one"))
    network = {"allow": ["api.test"]}
    asker = isolate.create(daemon.api, outbound={"api.test": "changing"}, network=network)
    cleanup.callback(asker.discard)
    code = "console.log(await fetch('https://api.test/').then((reply) => reply.text(), String))"

    assert isolate.run_in(asker, code).text == "one"
    deploy(daemon, "changing", saying("two"))
    assert isolate.run_in(asker, code).text == "two"
    daemon.cli.ok("worker", "rm", "changing")
    assert "the outbound worker 'changing' failed" in isolate.run_in(asker, code).text
    assert seen == []


def test_a_worker_still_starts_after_its_own_outbound_worker_has_gone(daemon):
    deploy(daemon, "gone", saying("unused"))
    deploy(daemon, "left", saying("here"), "--fresh", "--outbound", "b.test=gone")
    daemon.cli.ok("worker", "rm", "gone")

    for _ in range(3):
        assert fetched(daemon, {"a.test": "left"}, "https://a.test/") == [200, "here"]


def test_workers_may_form_a_chain_but_no_cycle(daemon):
    deploy(daemon, "last", saying("the end"))
    deploy(daemon, "first", FORWARD, "--outbound", "*=last")

    assert fetched(daemon, {"a.test": "first"}, "https://a.test/") == [200, "the end"]
    for name, route in (("last", "*=first"), ("last", "a.test=last")):
        result = daemon.cli(
            "worker", "deploy", "--outbound", route, name, daemon.directory / "first.js"
        )
        assert result.status != 0 and "would come back" in result.stderr
    assert fetched(daemon, {"a.test": "first"}, "https://a.test/") == [200, "the end"]


def test_a_create_needs_a_worker_of_the_same_tenant(internet, daemon):
    tenant = daemon.tenant("acme", isolates=1)

    with refused(404, "not_found", "missing"):
        isolate.create(daemon.api, outbound={"a.test": "missing"})
    with internet.host.entered(), refused(404, "not_found", "mirror"):
        isolate.create(tenant, outbound={"a.test": "mirror"})


@pytest.mark.parametrize("host", ["https://a.test", "a.test/v1", "localhost", "a.test:0", "a b"])
def test_a_host_that_could_never_match_is_refused(daemon, host):
    with refused(400, "invalid", host):
        isolate.create(daemon.api, outbound={host: "mirror"})


def test_a_name_is_not_reused_for_a_sandbox_that_lacks_the_route(daemon, cleanup):
    cleanup.callback(isolate.create(daemon.api, name="plain").discard)

    with refused(409, "exists", "outbound"):
        isolate.create(daemon.api, name="plain", outbound={"a.test": "mirror"})
