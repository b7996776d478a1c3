"""An isolate's fetch(), WebSockets and sockets, in an internet of the tests' own."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from socketserver import BaseRequestHandler

import pytest

from harness import isolate, wait_until
from harness.network import PRIVATE, temporary_internet
from harness.outbound import Site, events, site
from harness.wait import WAIT_TIMEOUT

VALUE = "sk-" + secrets.token_hex(16)

seen = []

# `attempt` gives a request's status, or the reason why it was rejected.
PRELUDE = """
const print = (value) => console.log(JSON.stringify(value));
const attempt = (...args) => fetch(...args).then(
  async (reply) => (await reply.arrayBuffer(), reply.status), (error) => String(error));
"""


class Shout(BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"ready\n")
        self.request.sendall(b"".join(iter(lambda: self.request.recv(1 << 16), b"")).upper())


@pytest.fixture(scope="module")
def internet():
    with temporary_internet() as internet:
        for name in ("api.test", "other.test"):
            internet.serve(name, 443, site(seen), tls=True)
            internet.serve(name, 80, site(seen))
        internet.serve("api.test", 7, Shout)
        internet.records["alias.test"] = internet.records["api.test"]
        internet.address_of("inside.test", PRIVATE)
        internet.serve("inside.test", 80, site(seen))
        yield internet


@pytest.fixture(scope="module")
def daemon(internet):
    return internet.daemon(listen="127.0.0.1:0")


@pytest.fixture
def new_isolate(daemon, cleanup):
    def create(*allow, secrets=(), **network):
        box = isolate.create(daemon.api, network={"allow": allow, **network}, secrets=secrets)
        cleanup.callback(box.discard)
        return box

    seen.clear()
    return create


def printed(box, code):
    return json.loads(isolate.run_in(box, PRELUDE + code).text)


def attempts(box, *urls):
    return printed(
        box,
        f"const all = []; for (const url of {json.dumps(urls)}) all.push(await attempt(url));"
        "print(all)",
    )


def test_each_url_is_judged_and_a_denial_rejects_with_its_cause(internet, daemon, new_isolate):
    box = new_isolate("api.test:443")
    internet.lookups.clear()
    urls = ["https://api.test/", "https://other.test/", "http://api.test/", "https://API.test./"]

    allowed, other_host, other_port, again = attempts(box, *urls)

    assert allowed == again == 200
    assert other_host.startswith("TypeError") and "other.test" in other_host
    assert "no rule allows it" in other_host and "no rule allows it" in other_port
    assert "other.test" not in internet.lookups
    denied = [(event["host"], event["port"]) for event in events(daemon, box, "network.denied")]
    assert denied == [("other.test", 443), ("api.test", 80)]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://alias.test/", "certificate"),
        ("https://missing.test/", "cannot look up missing.test"),
        ("http://api.test:81/", "Connection refused"),
        ("http://inside.test/", "private"),
        ("http://api.test/redirect?http://inside.test/", "private"),
        ("http://api.test/silent", "api.test"),
        ("https://api.test/broken", ""),
    ],
)
def test_a_failure_is_never_taken_for_the_servers_reply(new_isolate, url, cause):
    code = f"print(await fetch('{url}').then((r) => r.text()).then(() => null, String))"

    assert cause in printed(new_isolate("internet"), code)


def test_a_server_cannot_pass_its_reply_off_as_hutchs(new_isolate):
    urls = "https://api.test/forged", "http://api.test/forged"

    assert attempts(new_isolate("api.test"), *urls) == [502, 502]


def test_host_is_written_from_the_url(new_isolate):
    code = "print(await attempt('https://api.test/a?b', {headers: {Host: 'other.test'}}))"

    assert printed(new_isolate("api.test"), code) == 200
    assert [(each.path, each.headers.get_all("Host")) for each in seen] == [("/a?b", ["api.test"])]


def test_rules_on_methods_and_paths_apply(daemon, new_isolate):
    box = new_isolate("GET api.test/v1")
    code = """print([await attempt("https://api.test/v1/a"), await attempt("https://api.test/v2"),
        await attempt("https://api.test/v1/a", {method: "POST", body: "x"})])"""

    allowed, *denied = printed(box, code)

    assert allowed == 200 and all(text.startswith("TypeError") for text in denied)
    assert [each.path for each in seen] == ["/v1/a"]
    assert [event["method"] for event in events(daemon, box, "network.denied")] == ["GET", "POST"]


def test_a_secret_is_added_and_masked(daemon, new_isolate):
    daemon.api.put("/secrets/api-key", {"host": "api.test", "value": VALUE})
    box = new_isolate("other.test", "api.test:80", secrets=["api-key"])
    code = """const sent = async (url) => (await (await fetch(url)).json()).headers.authorization;
        print([process.env.API_KEY, await sent("https://api.test/"),
               await sent("http://api.test/"), await sent("https://other.test/")])"""

    placeholder, *echoed = printed(box, code)

    assert echoed == [f"Bearer {placeholder}", None, None] and VALUE not in placeholder
    assert [each.headers["Authorization"] for each in seen] == [f"Bearer {VALUE}", None, None]


def test_connections_are_reused_and_counted(daemon, new_isolate):
    box = new_isolate("api.test", "other.test")

    assert attempts(box, *["https://api.test/", "https://other.test/"] * 10) == [200] * 20

    assert len({(each.headers["Host"], each.client_port) for each in seen}) == 2
    box.remove()
    wait_until(lambda: len(events(daemon, box, "network.closed")) == 2, "both have closed")
    closed = events(daemon, box, "network.closed")
    assert all(each["end"] == "finished" and each["bytes_received"] for each in closed)
    sent = daemon.api.get("/usage", sandbox=box.id)[0]["sent_bytes"]
    assert sent == sum(each["bytes_sent"] for each in closed) > 0


@pytest.mark.slow
def test_hundreds_of_requests_at_once_are_all_answered(new_isolate):
    code = """const many = Array.from({ length: 300 }, () => attempt("http://api.test/"));
        print(await Promise.all(many))"""

    assert printed(new_isolate("api.test"), code) == [200] * 300


def test_only_connections_in_use_count_for_the_limit(new_isolate):
    code = """const idle = [await attempt("https://api.test/"), await attempt("http://other.test/")];
        const held = await fetch("https://api.test/hold/limit");
        print([...idle, await attempt("https://other.test/")]);
        await held.body.cancel();"""

    *idle, beyond = printed(new_isolate("*.test", max_connections=1), code)

    assert idle == [200, 200] and "which is the limit" in beyond
    assert Site.hang_ups.get(timeout=WAIT_TIMEOUT) == "/hold/limit"


def test_a_change_of_rules_cuts_a_reply_and_ends_reuse(daemon, new_isolate):
    box = new_isolate("api.test", "other.test")
    code = """const held = await fetch("https://api.test/hold/cut");
        await attempt("https://other.test/");
        print([await held.text().then(() => "whole", () => "cut"),
               await attempt("https://other.test/")])"""

    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(printed, box, code)
        wait_until(lambda: len(seen) == 2, "both requests have arrived")
        daemon.api.put(f"{box.route}/network", {})
        body, later = outcome.result()

    assert body == "cut" and "no rule allows it" in later
    assert Site.hang_ups.get(timeout=WAIT_TIMEOUT) == "/hold/cut"


def test_a_tenants_cap_applies_at_once(internet, daemon):
    tenant = daemon.tenant("capped", isolates=1)
    daemon.api.put("/tenants/capped/network", {"allow": ["internet"]})
    with internet.host.entered():
        box = daemon.sandbox(isolate.create(tenant, network={"allow": ["api.test"]}).id)
    assert attempts(box, "https://api.test/") == [200]

    daemon.api.put("/tenants/capped/network", {"allow": ["other.test"]})

    assert "cap" in attempts(box, "https://api.test/")[0]


def test_bodies_stream_both_ways_at_once(new_isolate):
    code = """const { readable, writable } = new IdentityTransformStream();
        const writer = writable.getWriter(), bytes = (text) => new TextEncoder().encode(text);
        writer.write(bytes("one"));
        const reply = await fetch("https://api.test/echo", { method: "POST", body: readable });
        const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
        const first = (await reader.read()).value;
        writer.write(bytes("two"));
        const second = (await reader.read()).value;
        writer.close();
        print([first, second, (await reader.read()).done])"""

    assert printed(new_isolate("api.test"), code) == ["one", "two", True]


def test_large_bodies_early_replies_and_unframed_replies_arrive(new_isolate):
    code = """const body = new Uint8Array(8 << 20).fill(7), post = { method: "POST", body };
        const echo = await (await fetch("https://api.test/echo", post)).bytes();
        print([echo.length, await attempt("https://other.test/", post),
               await attempt("http://api.test/early", post),
               await (await fetch("https://api.test/unframed")).text()])"""

    length, denied, early, unframed = printed(new_isolate("api.test"), code)

    assert (length, early, unframed) == (8 << 20, 413, "to the end")
    assert "no rule allows it" in denied


def test_a_limit_on_bandwidth_loses_no_bytes(new_isolate):
    code = """const post = { method: "POST", body: "x".repeat(120_000) };
        print((await (await fetch("http://api.test/echo", post)).text()) === post.body)"""

    assert printed(new_isolate("api.test", bytes_per_second=100_000), code)


def test_nodes_https_obeys_the_rules(new_isolate):
    code = """import https from "node:https";
        const get = (url) => new Promise((done) => https
            .get(url, (reply) => done(reply.resume().statusCode))
            .on("error", (error) => done(error.message)));
        print([await get("https://api.test/"), await get("https://other.test/")])"""

    allowed, denied = printed(new_isolate("api.test"), code)

    assert allowed == 200 and "no rule allows it" in denied


def test_websockets_obey_the_rules(new_isolate):
    code = """const talk = (url) => new Promise((done) => {
            const socket = new WebSocket(url);
            socket.onopen = () => socket.send("hello");
            socket.onmessage = (event) => { done(event.data); socket.close(); };
            socket.onerror = () => done("error");
        });
        print([await talk("wss://api.test/websocket"), await talk("ws://api.test/websocket"),
               await talk("wss://other.test/websocket")])"""

    assert printed(new_isolate("api.test"), code) == ["HELLO", "HELLO", "error"]


CONNECT = """import { connect } from "cloudflare:sockets";
    async function talk(address, text) {
        const socket = connect(address, { allowHalfOpen: true });
        socket.closed.catch(() => {});
        await socket.opened;
        const writer = socket.writable.getWriter();
        await writer.write(new TextEncoder().encode(text));
        await writer.close();
        return new Response(socket.readable).text().finally(() => socket.close());
    }"""


def test_a_socket_obeys_the_rules_and_passes_on_a_half_close(daemon, new_isolate):
    box = new_isolate("api.test:7")
    code = """print([await talk("api.test:7", "hello\\n"),
        await talk("other.test:7", "").catch(() => "refused")])"""

    assert printed(box, CONNECT + code) == ["ready\nHELLO\n", "refused"]
    assert [event["host"] for event in events(daemon, box, "network.denied")] == ["other.test"]


def test_a_socket_is_no_way_around_the_check_of_host(new_isolate):
    code = """const request = "GET / HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n";
        print(await talk("api.test:80", request).catch(() => ""))"""

    assert " 200 " not in printed(new_isolate("api.test"), CONNECT + code)
    assert seen == []


def test_an_isolate_keeps_its_network_through_a_restart(daemon, new_isolate):
    box = new_isolate("api.test")
    assert attempts(box, "https://api.test/") == [200]

    daemon.restart()

    allowed, denied = attempts(box, "https://api.test/", "https://other.test/")
    assert allowed == 200 and "no rule allows it" in denied
