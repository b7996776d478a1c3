"""hutch-egress between gRPC, curl, httpx, nghttp2 and Node. No guest is needed."""

import hashlib
import json
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import Queue

import grpc
import httpx
import pytest

from harness.egress_proxy import HOST, PLACEHOLDER, SECRET, VALUE, EgressProxy
from harness.paths import CACHE
from harness.wait import WAIT_TIMEOUT

NODE = CACHE / "node-tools/node/bin/node"
DATA = random.Random(1).randbytes(2 << 20)

# It echoes a request's body, and tells of the rest in a header.
SERVER = """
const fs = require("fs"), [versions, cert, key] = process.argv.slice(1);
const tls = { cert: fs.readFileSync(cert), key: fs.readFileSync(key) };
const server = {
  "1": () => require("https").createServer(tls),
  "2": () => require("http2").createSecureServer(tls),
  "1 and 2": () => require("http2").createSecureServer({ ...tls, allowHTTP1: true }),
  "1 in clear": () => require("http").createServer(),
  "2 in clear": () => require("http2").createServer(),
}[versions]();
server.on("request", (request, reply) => {
  reply.setHeader("x-version", request.httpVersionMajor);
  request.pipe(reply);
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""

# It sends 40 bodies at once on one connection, and prints how many came back whole.
CLIENT = """
const fs = require("fs"), [port, ca] = process.argv.slice(1);
const session = require("http2").connect(`https://api.test:${port}`,
  { ca: fs.readFileSync(ca), host: "127.0.0.1", servername: "api.test", maxSessionMemory: 100 });
const echo = async (_, number) => {
  const body = Buffer.alloc(100000, number), stream = session.request({ ":method": "POST" });
  stream.end(body);
  return body.equals(Buffer.concat(await stream.toArray()));
};
Promise.all(Array.from({ length: 40 }, echo)).then((results) => {
  console.log(results.filter(Boolean).length);
  session.close();
});
"""


@pytest.fixture(scope="module")
def lasting():
    with ExitStack() as cleanup:
        yield cleanup


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, lasting):
    return EgressProxy(tmp_path_factory.mktemp("proxy"), lasting)


@pytest.fixture(scope="module")
def node_port(proxy, lasting):
    ports = {}

    def port_of(versions):
        if versions not in ports:
            command = [NODE, "-e", SERVER, versions, proxy.file("real"), proxy.file("real.key")]
            server = lasting.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            lasting.callback(server.kill)
            ports[versions] = int(server.stdout.readline())
        return ports[versions]

    return port_of


def run(*command, data=b""):
    done = subprocess.run(command, input=data, capture_output=True, timeout=WAIT_TIMEOUT)
    assert done.returncode == 0, done.stderr
    return done


def curl(proxy, front, scheme, *options, data=b""):
    """Returns the body, and the status, the client's version of HTTP and the server's."""
    done = run(
        *("curl", "-sS", "--noproxy", "*", "--cacert", proxy.file("own"), *options),
        *("--resolve", f"{HOST}:{front.port}:127.0.0.1", f"{scheme}://{HOST}:{front.port}/"),
        *("-w", "%{stderr}%{http_code} %{http_version} %header{x-version}"),
        data=data,
    )
    return done.stdout, done.stderr.decode()


@pytest.mark.parametrize(
    ("server", "option", "versions"),
    [
        ("1 and 2", "--http2", "2 2"),
        ("1 and 2", "--http1.1", "1.1 1"),
        ("1 and 2", "--no-alpn", "1.1 1"),
        ("1", "--http2", "1.1 1"),
        ("2", "--http1.1", "1.1 2"),
        ("1 in clear", "--http2", "1.1 1"),
        ("2 in clear", "--http2-prior-knowledge", "2 2"),
    ],
)
def test_curl_uploads_and_downloads_in_each_mix_of_versions(
    proxy, node_port, server, option, versions
):
    front, scheme = proxy.front(node_port(server)), "http" if "clear" in server else "https"
    body, summary = curl(proxy, front, scheme, option, "--data-binary", "@-", data=DATA)

    assert summary == f"200 {versions}"
    assert hashlib.sha256(body).digest() == hashlib.sha256(DATA).digest()
    assert curl(proxy, front, scheme, option, "-H", "Host: evil.test")[1].startswith("421 ")


@pytest.mark.parametrize("option", ["--http2", "--http1.1"])
def test_curl_shows_why_a_large_upload_was_denied(proxy, node_port, option):
    front = proxy.front(node_port("1 and 2"), asks=True, http_only=True)
    front.answer = lambda question: {"denied": f"no rule allows {question['method']}"}
    body, summary = curl(proxy, front, "https", option, "--data-binary", "@-", data=DATA)

    assert (body, summary[:3]) == (b"hutch: no rule allows POST\n", "403")


@pytest.mark.parametrize("server", ["2", "1"])
def test_nodes_streams_run_side_by_side(proxy, node_port, server):
    front = proxy.front(node_port(server))

    assert run(NODE, "-e", CLIENT, str(front.port), proxy.file("own")).stdout == b"40\n"
    assert front.faults == []
    assert (front.dials == 1) == (server == "2")


def test_httpx_shows_why_a_server_was_not_trusted(proxy, node_port):
    front = proxy.front(node_port("2"), host="other.test")
    url, name = f"https://127.0.0.1:{front.port}/", {"sni_hostname": "other.test"}
    with httpx.Client(http2=True, http1=False, verify=False, trust_env=False) as client:
        reply = client.get(url, extensions=name)

    assert reply.status_code == 502
    assert reply.text.startswith("hutch: cannot verify other.test")


def test_h2load_gets_every_reply(proxy, node_port):
    front = proxy.front(node_port("2"), asks=True)
    url, address = f"https://{HOST}:{front.port}/", f"--connect-to=127.0.0.1:{front.port}"

    assert b"600 2xx" in run("h2load", "-n600", "-c2", "-m200", address, url).stdout
    assert len(front.questions) == 600


# gRPC, with bytes for messages


class Service(grpc.GenericRpcHandler):
    def __init__(self):
        self.cancelled = threading.Event()

    def service(self, handler_call_details):
        return {
            "/unary": grpc.unary_unary_rpc_method_handler(lambda request, _: request[::-1]),
            "/down": grpc.unary_stream_rpc_method_handler(lambda request, _: iter([request] * 3)),
            "/up": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"".join(requests)),
            "/both": grpc.stream_stream_rpc_method_handler(self.echo),
            "/leak": grpc.unary_stream_rpc_method_handler(self.leak),
        }.get(handler_call_details.method)

    def echo(self, requests, context):
        context.add_callback(self.cancelled.set)
        yield from requests

    def leak(self, _, context):
        key = dict(context.invocation_metadata())["authorization"]
        context.set_compression(grpc.Compression.Gzip)
        yield json.dumps([key, " " * 1000]).encode()
        context.set_trailing_metadata([("key", key), ("key-bin", key.encode())])
        context.abort(grpc.StatusCode.UNAUTHENTICATED, f"bad key {key}")


@pytest.fixture(params=["tls", "clear"])
def rpc(request, proxy, cleanup):
    """A channel, its way through hutch-egress, and the service at its end."""
    service = Service()
    server = grpc.server(ThreadPoolExecutor(4), [service])
    if request.param == "tls":
        identity = [(proxy.file("real.key").read_bytes(), proxy.file("real").read_bytes())]
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials(identity))
    else:
        port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    cleanup.callback(server.stop, None)

    front = proxy.front(port, asks=True)
    front.answer = lambda _: SECRET
    target = f"127.0.0.1:{front.port}"
    options = [("grpc.default_authority", HOST), ("grpc.enable_http_proxy", 0)]
    if request.param == "tls":
        trust = grpc.ssl_channel_credentials(proxy.file("own").read_bytes())
        channel = grpc.secure_channel(target, trust, options)
    else:
        channel = grpc.insecure_channel(target, options)
    return cleanup.enter_context(channel), front, service


def test_grpcs_four_kinds_of_call_work_on_one_connection(rpc):
    channel, front, service = rpc
    assert channel.unary_unary("/unary")(DATA) == DATA[::-1]
    assert list(channel.unary_stream("/down")(b"x")) == [b"x"] * 3
    assert channel.stream_unary("/up")(iter([b"a", b"", b"b"])) == b"ab"

    # Each message ends as the secret begins, and is sent only after the reply to the one before.
    requests = Queue()
    replies = channel.stream_stream("/both")(iter(requests.get, None), timeout=WAIT_TIMEOUT)
    for length in range(1, 5):
        requests.put(VALUE[:length].encode())
        assert next(replies) == VALUE[:length].encode()
    replies.cancel()
    requests.put(None)
    assert service.cancelled.wait(WAIT_TIMEOUT)
    assert (front.dials, front.faults) == (1, [])


def test_a_grpc_server_gets_the_secret_and_cannot_give_it_back(rpc):
    replies = rpc[0].unary_stream("/leak")(b"", timeout=WAIT_TIMEOUT)
    padded = f"Bearer {PLACEHOLDER:*<{len(VALUE)}}"

    assert json.loads(next(replies))[0] == padded
    assert replies.code() == grpc.StatusCode.UNAUTHENTICATED
    assert replies.details() == f"bad key Bearer {PLACEHOLDER}"
    assert dict(replies.trailing_metadata()) == {
        "key": f"Bearer {PLACEHOLDER}",
        "key-bin": padded.encode(),
    }


def test_a_grpc_client_learns_why_a_call_failed(rpc):
    channel, front, _ = rpc
    assert channel.unary_unary("/none").future(b"").code() == grpc.StatusCode.UNIMPLEMENTED

    front.answer = lambda _: {"denied": "no rule allows it"}
    call = channel.unary_unary("/unary").future(b"")
    assert call.code() == grpc.StatusCode.PERMISSION_DENIED
    assert call.details() == "hutch: no rule allows it"
