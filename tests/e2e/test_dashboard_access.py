"""Who gets into the dashboard, and how far."""

import json
from datetime import UTC, datetime
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlsplit

import pytest

from harness import RemoteApi, refused, wait_until


def client(address, credential):
    api = RemoteApi(address, credential)
    api.headers["Host"] = address
    return api


def holder_of(url):
    parts = urlsplit(url)
    return client(parts.netloc, parts.fragment.removeprefix("token="))


def fetch(address, path, host="localhost"):
    connection = HTTPConnection(address)
    try:
        connection.request("GET", path, headers={"Host": host})
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def daemon(shared_daemon):
    return shared_daemon


@pytest.fixture
def holder(daemon):
    return holder_of(daemon.cli.ok("dashboard"))


def test_a_daemon_without_a_listener_has_a_dashboard_until_it_restarts(new_daemon):
    daemon = new_daemon()
    first = holder_of(daemon.cli.ok("dashboard"))
    assert first.address.startswith("127.0.0.1:")
    assert "capacity" in first.get("/status")

    daemon.restart()
    second = holder_of(daemon.cli.ok("dashboard"))
    with refused(401, "unauthorized", "hutch dashboard"):
        client(second.address, first.key).get("/status")


@pytest.mark.parametrize(
    "route",
    [
        "POST /dashboard/tokens",
        "POST /keys",
        "GET /keys",
        "PUT /tenants/anyone",
        "GET /secrets",
        "POST /drain",
        "POST /sandboxes",
        "PUT /sandboxes/any/network",
        "PUT /sandboxes/any/ports/80",
        "GET /sandboxes/any/file",
        "DELETE /workspaces/any",
        "GET /workspaces/../keys",
    ],
)
def test_a_token_opens_no_route_that_the_pages_do_not_use(holder, route):
    with refused(403, "denied", "only the routes"):
        holder.call(*route.split())


def test_tokens_and_keys_work_only_at_their_own_listeners(daemon, holder):
    tenant = daemon.tenant("outsider")

    for address, credential in [
        (tenant.address, holder.key),
        (holder.address, tenant.key),
        (holder.address, holder.key[:-1]),
        (holder.address, None),
    ]:
        with refused(401, "unauthorized"):
            client(address, credential).get("/sandboxes")
    with refused(403, "denied"):
        tenant.post("/dashboard/tokens")


@pytest.mark.parametrize("host", ["rebound.test", "localhost.rebound.test", "80-a.localhost:80"])
def test_the_operators_listener_answers_to_no_other_name(holder, host):
    assert fetch(holder.address, "/dashboard/", host)[0] == 403
    with refused(403, "denied", "only to 127.0.0.1"):
        holder.open("GET", "/status", None, {"Host": host})


def test_revoking_ends_a_token_and_its_streams(daemon, holder):
    with holder.open("GET", "/events", follow=True, last=1) as stream:
        daemon.cli.ok("dashboard", "--revoke")
        with pytest.raises((IncompleteRead, ConnectionError)):
            stream.read()
    with refused(401, "unauthorized", "revoked"):
        holder.get("/status")


def test_a_token_expires(daemon):
    invitation = json.loads(daemon.cli.ok("dashboard", "--lifetime", "1ms", "--json"))
    expiry = datetime.fromisoformat(invitation["expires_at"])

    wait_until(lambda: datetime.now(UTC) > expiry, "its time is up")
    with refused(401, "unauthorized", "expired"):
        holder_of(invitation["url"]).get("/status")
    with refused(400, "invalid", "lifetime_ms"):
        daemon.api.post("/dashboard/tokens", {"lifetime_ms": 8 * 24 * 3_600_000})


@pytest.mark.slow
def test_a_stream_ends_when_its_token_expires(daemon):
    holder = holder_of(daemon.cli.ok("dashboard", "--lifetime", "5s"))

    with holder.open("GET", "/events", follow=True) as stream, pytest.raises(IncompleteRead):
        stream.read()


def test_both_listeners_serve_the_pages_under_a_strict_policy(daemon, holder):
    for address in (holder.address, daemon.api.get("/status")["listen"]):
        status, headers, text = fetch(address, "/dashboard/")
        policy = headers["Content-Security-Policy"]

        assert (status, headers["Set-Cookie"]) == (200, None)
        assert "main.js" in text
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert fetch(address, "/dashboard")[1]["Location"] == "/dashboard/"


@pytest.mark.parametrize(
    "name", ["..", "../dashboard/main.js", "..%2fdashboard%2fmain.js", "no.js"]
)
def test_no_path_leads_out_of_the_pages(holder, name):
    assert fetch(holder.address, f"/dashboard/{name}")[0] == 404
