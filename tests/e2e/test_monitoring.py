"""Metrics, probes and webhooks."""

import base64
import hmac
import json
import queue
import shutil
import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import refused, wait_until

KEY = b"twenty-four random bytes"


def probe(daemon, path):
    connection = HTTPConnection(daemon.api.get("/status")["monitor_listen"], timeout=60)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def metrics(api):
    lines = api.download("/metrics").decode().splitlines()
    return {name: float(n) for name, n in (line.split() for line in lines if line[0] != "#")}


def test_metrics_count_pool_hits_ends_and_failures(daemon):
    daemon.wait_for_pools()
    before = metrics(daemon.api)
    daemon.create().remove()
    with refused(404, "not_found"):
        daemon.create(template="gentoo")
    after = metrics(daemon.api)

    for name in (
        'hutch_sandbox_start_seconds_count{source="pool"}',
        'hutch_sandbox_start_seconds_bucket{source="pool",le="+Inf"}',
        'hutch_sandbox_ends_total{reason="removed"}',
        'hutch_sandbox_creation_failures_total{code="not_found"}',
    ):
        assert after[name] == before.get(name, 0) + 1, name


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("promtool"), reason="needs Debian's prometheus")
def test_promtool_finds_no_fault(daemon, fresh):
    fresh.pause()
    subprocess.run(
        ["promtool", "check", "metrics"], input=daemon.api.download("/metrics"), check=True
    )


def test_a_draining_host_is_healthy_but_not_ready(new_daemon):
    daemon = new_daemon(monitor_listen="127.0.0.1:0", min_free_disk=0, min_free_memory=0)
    assert probe(daemon, "/readyz")[0] == 200
    daemon.api.post("/drain")

    assert probe(daemon, "/healthz")[0] == 200
    assert probe(daemon, "/readyz")[0] == 503
    assert "\nhutch_ready 0\n" in probe(daemon, "/metrics")[1]
    assert probe(daemon, "/v1/status")[0] == 404


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.status
        self.server.posts.put((status, self.headers, body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.status, server.posts = 503, queue.Queue()
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_webhooks_are_signed_retried_and_outlast_a_crash(new_daemon, receiver, tmp_path):
    def receive():
        status, headers, body = receiver.posts.get(timeout=60)
        content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(KEY, content, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{signature}"
        return status, headers["webhook-id"], json.loads(body)["details"]["tenant"]

    (tmp_path / "secret").write_bytes(b"whsec_" + base64.b64encode(KEY) + b"\r\n")
    daemon = new_daemon(
        webhook=f"http://127.0.0.1:{receiver.server_port}/",
        webhook_secret=tmp_path / "secret",
        webhook_events="tenant",
    )
    daemon.api.put("/tenants/first", {})
    daemon.api.put("/tenants/second", {})
    failed = receive()
    assert receive() == failed
    daemon.kill()
    receiver.status = 204
    daemon.start()

    delivered = wait_until(lambda: (post := receive())[0] == 204 and post, "it is delivered")
    assert delivered == (204, failed[1], "first")
    assert receive()[2] == "second"
