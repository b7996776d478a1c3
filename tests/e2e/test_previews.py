"""Preview URLs: who gets in, what each side sees of the other, and what a browser makes of it."""

import hashlib
import json
import os
import subprocess
from http.client import IncompleteRead
from pathlib import Path

import pytest

from harness import refused, wait_until
from harness.browser import open_browser
from harness.preview import Preview, expose, receive_all

SERVER = Path(__file__).with_name("preview_server.py").read_text()
HTML = {"Accept": "text/html,*/*;q=0.8"}
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(scope="module")
def site(base_box):
    base_box.start(["python3", "-c", SERVER])
    last = expose(base_box, 8002)
    wait_until(lambda: last.fetch()[0] == 200, "the server listens")
    return expose(base_box, 8000)


def seen(preview, *args, **options):
    status, body = preview.fetch(*args, **options)
    assert status == 200, body
    return json.loads(body)


@pytest.mark.parametrize("port", [8000, 8001, 8002], ids=["127.0.0.1", "::1", "0.0.0.0"])
def test_the_printed_url_works_with_curl_wherever_the_server_is_bound(hutch, base_box, site, port):
    url = hutch.ok("expose", base_box.id, port)
    answer = subprocess.run(
        ["curl", "-fsS", "--noproxy", "*", url], capture_output=True, check=True
    )

    assert url.startswith(f"http://{port}-{base_box.id}.localhost:")
    assert json.loads(answer.stdout)["target"] == "/"
    assert url in hutch.ok("ports", base_box.id)


def test_a_token_opens_its_own_port_and_nothing_else(daemon, base_box, site):
    key = daemon.tenant("previews").key
    other = expose(base_box, 8002).bare
    never_exposed = Preview(other.url.replace("8002-", "8003-"))
    at_api = Preview(f"http://{daemon.api.get('/status')['listen']}")
    token = {"Hutch-Preview-Token": site.token, "Cookie": f"hutch_preview={site.token}"}

    assert site.bare.fetch()[0] == 403
    assert site.bare.fetch("/", {"X-API-Key": key})[0] == 403
    assert site.bare.fetch("/?hutch_token=")[0] == 403
    assert other.fetch(f"/?hutch_token={site.token}", token)[0] == 403
    assert never_exposed.fetch("/", token)[0] == 403
    assert at_api.fetch("/v1/sandboxes", {"X-API-Key": site.token, **token})[0] == 401


def test_the_guest_sees_the_request_as_sent_but_for_hutchs_credentials(daemon, site):
    key = daemon.tenant("previews").key
    headers = {
        "Cookie": f"a=1; hutch_preview={site.token}; b=2",
        "Referer": site.url,
        "X-API-Key": key,
        "Authorization": f"Bearer {key}",
    }
    request = seen(site, f"/a%2Fb/../c?x=%20&hutch_token={site.token}&x=+", headers)
    own = seen(site, "/", {"Authorization": "Bearer app", "X-API-Key": "app"})["headers"]

    assert request["target"] == "/a%2Fb/../c?x=%20&x=+"
    assert (request["headers"]["Host"], request["headers"]["Cookie"]) == (site.host, "a=1; b=2")
    assert not [secret for secret in (site.token, key) if secret in json.dumps(request)]
    assert (own["Authorization"], own["X-API-Key"]) == ("Bearer app", "app")


def test_a_preview_and_the_api_never_share_an_origin(daemon, base_box, site):
    key = {"X-API-Key": daemon.tenant("previews").key}
    public = expose(base_box, 8001, public=True)
    at_api = Preview(f"http://{daemon.api.get('/status')['listen']}")
    at_envd = Preview(public.url.replace("8001-", "49983-"))
    steering = [
        {"E2b-Sandbox-Id": base_box.id, "E2b-Sandbox-Port": "8001"},
        {"X-Forwarded-Host": public.host, "Forwarded": f"host={public.host}"},
    ]

    for path in "/v1/sandboxes", "/sandboxes", "/files":
        assert seen(public, path, {**key, "E2b-Sandbox-Port": "49983"})["target"] == path
        assert at_envd.fetch(path, key)[0] == 502
    for headers in steering:
        assert at_api.fetch("/", {**key, **headers})[0] in (501, 502)
    assert at_api.fetch(public.url, {**key, "Host": at_api.host})[0] == 501


def test_replies_and_uploads_are_passed_on_as_they_come(site):
    with site.open("/events") as events:
        assert events.readline() == b"first\n"

        def upload():
            yield b"before "
            assert events.read() == b"second\n"
            yield b"after"

        assert site.fetch("/trickle", body=upload()) == (200, b"before after")


def test_a_large_upload_arrives_whole_and_an_early_refusal_is_heard(site):
    data = os.urandom(12 << 20)

    assert seen(site, body=data)["md5"] == hashlib.md5(data).hexdigest()
    assert site.fetch("/refuse", body=data * 2) == (413, b"too much")


def test_a_visitor_that_stops_reading_holds_the_guest_back(base_box, site):
    def backlog():
        """What the server has written and the agent has not read."""
        rows = [line.split() for line in base_box.run("cat /proc/net/tcp").splitlines()[1:]]
        return sum(int(row[4].split(":")[0], 16) for row in rows)

    with site.open("/endless") as response:
        assert response.read(10) == bytes(10)
        wait_until(lambda: 0 < backlog() == backlog(), "the server can write no more")
        assert site.fetch()[0] == 200
    wait_until(lambda: backlog() == 0, "the server's connection is closed")


@pytest.mark.parametrize(
    "reply",
    [
        b"SSH-2.0-OpenSSH\r\n",
        OK + b"Content-Le",
        OK + b"X: " + b"a" * 100_000 + b"\r\n\r\n",
        OK + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
    ],
    ids=["other protocol", "cut short", "long header", "two lengths", "unasked upgrade"],
)
def test_a_reply_that_is_not_http_gets_an_explanation(site, reply):
    status, body = site.fetch("/raw", body=reply)

    assert status == 502
    assert "the server" in json.loads(body)["message"]


def test_a_reply_that_breaks_off_is_not_taken_for_whole(site):
    for rest in (
        b"Content-Length: 9\r\n\r\nhalf",
        b"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    ):
        with pytest.raises(IncompleteRead):
            site.fetch("/raw", body=OK + rest)


def test_a_guest_cannot_answer_the_next_request_on_the_visitors_connection(site):
    forged = OK + b"Content-Length: 6\r\n\r\nforged"
    replies = [
        OK + b"Content-Length: 2\r\n\r\nok" + forged,
        b"HTTP/1.1 304 Not Modified\r\n\r\n" + forged,
        b"HTTP/1.1 204 No Content\r\nContent-Length: 45\r\n\r\n" + forged,
    ]
    head = f" HTTP/1.1\r\nHost: {site.host}\r\nHutch-Preview-Token: {site.token}\r\n"

    with site.connect() as connection:
        for reply in replies:
            connection.sendall(
                f"POST /raw{head}Content-Length: {len(reply)}\r\n\r\n".encode() + reply
            )
        connection.sendall(f"HEAD /{head}Connection: close\r\n\r\n".encode())
        answers = receive_all(connection)

    assert answers.count(b"HTTP/1.1 ") == 4
    assert b"forged" not in answers
    assert b"\r\n0\r\n" not in answers


def test_withdrawing_a_url_cuts_its_connections_and_voids_its_token(hutch, base_box, site):
    public = Preview(hutch.ok("expose", "--public", base_box.id, 8002))
    assert not public.token

    with public.websocket("/websocket") as open_to_all, site.websocket("/websocket") as bystander:
        private = expose(base_box, 8002)
        assert receive_all(open_to_all) == b""
        assert public.fetch()[0] == 403
        with private.websocket("/websocket") as connection:
            hutch.ok("unexpose", base_box.id, 8002)
            assert receive_all(connection) == b""
        bystander.sendall(b"\x81\x81\0\0\0\0a")
        assert bystander.recv(3) == b"\x81\x01A"

    assert expose(base_box, 8002).fetch()[0] == 200
    assert private.fetch()[0] == 403


def test_the_server_can_be_told_another_host(base_box, site):
    headers = seen(expose(base_box, 8001, host="localhost:${PORT}"))["headers"]

    assert headers["Host"] == "localhost:8001"
    assert headers["X-Forwarded-Host"].startswith("8001-")


def test_bad_ports_and_hosts_are_refused(base_box):
    for port in 0, 65536, "http", "all", 49983:
        with refused(400, "invalid", str(port)):
            expose(base_box, port)
    with refused(400, "invalid", "not a valid host"):
        expose(base_box, 80, host="a\r\nX: y")
    with refused(404, "not_found", "not exposed"):
        base_box.api.delete(f"{base_box.route}/ports/80")


def test_a_private_page_and_its_websocket_work_in_chromium(base_box, site):
    sibling = expose(base_box, 8001, public=True)
    cookie = OK + b"Set-Cookie: mine=1; Domain=localhost\r\nContent-Length: 0\r\n\r\n"
    set_cookie = f"fetch('/raw', {{method: 'POST', body: {json.dumps(cookie.decode())}}})"
    cookies_seen = "fetch('/').then(r => r.json()).then(seen => seen.headers.Cookie)"

    with open_browser() as browser:
        tab = browser.open(f"{site.bare.url}page?hutch_token={site.token}")
        assert tab.wait_for("document.body.innerText") == "HELLO"
        assert tab.evaluate("[location.search, document.cookie, document.referrer]") == [""] * 3

        tab.evaluate(set_cookie)
        tab.evaluate("document.cookie = 'tossed=1; Domain=localhost'")
        assert tab.evaluate(cookies_seen) == "mine=1"

        tab.go(sibling.url)
        assert tab.evaluate(cookies_seen) is None
        outcome = f"""new Promise(resolve => {{
            const socket = new WebSocket('ws://{site.host}/websocket');
            socket.onopen = socket.onerror = event => resolve(event.type);
        }})"""
        assert tab.evaluate(outcome) == "error"

        tab.go(expose(base_box, 9).url)
        assert "nothing listens on port 9 " in tab.text


def test_the_redirect_that_drops_the_token_stays_on_the_previews_host(site):
    with site.bare.open(f"//example.net/?a=1&hutch_token={site.token}", HTML) as response:
        assert response.status == 303
        assert response.headers["Location"] == f"//{site.host}//example.net/?a=1"
        assert "domain" not in response.headers["Set-Cookie"].lower()
