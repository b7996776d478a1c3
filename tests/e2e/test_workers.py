"""Workers: their URLs, versions, scaling, keys and logs."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, IncompleteRead

import pytest

from harness import ApiError, refused, wait_until
from harness.isolate import write_files
from harness.preview import Preview, receive_all
from harness.worker import Worker
from harness.workspace import key_id

HTML = {"Accept": "text/html"}

# The path chooses what it does. A request to /hold or /stream ends after one to /open.
APP = """
let id, count = 0, isOpen = false;
const text = (value) => new TextEncoder().encode(value);
const opened = async () => { while (!isOpen) await scheduler.wait(10); };
const routes = {
  "/": (request, env) => new Response(env.WORD ?? "hello"),
  "/id": () => Response.json({ id, count }),
  "/seen": ({ url, headers }) => Response.json({ url, headers: Object.fromEntries(headers) }),
  "/echo": (request) => new Response(request.body),
  "/endless": () => new Response(new ReadableStream({
    pull: (out) => out.enqueue(new Uint8Array(1 << 16)),
  })),
  "/ignore": () => new Response("unread"),
  "/empty": () => new Response(null, { status: 204 }),
  "/throw": () => { throw new Error("private words"); },
  "/print": async (request) => { console.warn(await request.text()); return new Response(); },
  "/flood": () => {
    for (let i = 0; i < 400; i++) console.log("x".repeat(10000));
    return new Response();
  },
  "/loop": () => { console.log("looping"); for (;;); },
  "/bomb": () => { for (const all = []; ; ) all.push(new Uint8Array(1 << 24).fill(1)); },
  "/hold": async () => { await opened(); return new Response(id); },
  "/open": () => { isOpen = true; return new Response(id); },
  "/later": (request, env, ctx) => {
    ctx.waitUntil(scheduler.wait(100).then(() => console.log("done later")));
    return new Response();
  },
  "/stream": () => new Response(new ReadableStream({
    async start(out) {
      out.enqueue(text("first\\n"));
      await opened();
      out.enqueue(text("last\\n"));
      out.close();
    },
  })),
  "/socket": (request, env) => {
    const [client, server] = Object.values(new WebSocketPair());
    server.accept();
    server.addEventListener("message", ({ data }) => server.send(env.WORD ?? data.toUpperCase()));
    return new Response(null, { status: 101, webSocket: client });
  },
};
export default {
  fetch(request, env, ctx) {
    id ??= crypto.randomUUID();
    count++;
    return routes[new URL(request.url).pathname](request, env, ctx);
  },
};
"""


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def daemon(isolates):
    yield isolates
    for each in isolates.api.get("/workers"):
        isolates.api.delete(f"/workers/{each['id']}")


@pytest.fixture
def worker(daemon):
    return Worker(daemon.api, unique("app"))


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor(32)
    yield pool
    pool.shutdown(wait=False)


def fetch_json(site, target, headers=None):
    status, body = site.fetch(target, headers)
    assert status == 200, body
    return json.loads(body)


def ask(connection):
    """Sends "a" on a WebSocket, and returns the answer."""
    connection.sendall(b"\x81\x81\0\0\0\0a")
    return connection.recv(100)[2:]


# The URL


def test_the_client_deploys_a_project_and_prints_only_its_url(hutch, tmp_path):
    files = {
        "index.ts": 'import { word } from "./word.ts";\n'
        "export default { fetch: (_: Request, env: any) => new Response(word + env.END) };",
        "word.ts": 'export const word: string = "hello";',
    }
    write_files(tmp_path, files)
    first = hutch("worker", "deploy", "--public", "-e", "END=!", "site", tmp_path)
    assert re.fullmatch(rb"http://worker-[0-9a-f]{32}\.localhost:\d+/\n", first.stdout), first
    assert Preview(first.text).fetch() == (200, b"hello!")

    second = hutch("worker", "deploy", "-e", "END=?", "site", tmp_path / "index.ts")
    assert second.stderr == "hutch: options that version 1 had, and this one has not: --public\n"
    assert Preview(first.text).fetch()[0] == 403
    assert Preview(second.text).fetch() == (200, b"hello?")
    assert hutch.ok("worker", "url", "site") == second.text
    assert second.text in hutch.ok("worker", "ls")
    assert re.search(r"^2 \(serves\)", hutch.ok("worker", "versions", "site"), re.MULTILINE)
    assert hutch.json("worker", "inspect", "site")["options"] == {"variables": ["END"]}

    assert hutch.ok("worker", "rollback", "site") == first.text
    assert Preview(first.text).fetch() == (200, b"hello!")
    hutch.ok("worker", "rm", "site")
    assert Preview(first.text).fetch()[0] == 502


def test_the_client_shows_a_mistake_in_the_code_on_lines_of_its_own(hutch, tmp_path):
    result = hutch("worker", "deploy", "site", write_files(tmp_path, {"a.js": "\nmissing();"}))
    assert (result.status, result.stdout) == (125, b"")
    assert re.fullmatch(r"hutch: .*missing is not defined\nhutch: +at a\.js:2:1\n", result.stderr)


def test_a_worker_is_private_and_sees_no_credential_and_no_header_of_hutchs(daemon, worker):
    site = worker.deploy(APP)
    other = Worker(daemon.api, "other").deploy(APP)
    key = daemon.tenant(unique("tenant")).key

    for token in ("", other.token, site.token[:-1], site.token + "0"):
        assert site.bare.fetch(f"/?hutch_token={token}", {"X-API-Key": key})[0] == 403
    forged = {"Hutch-Sandbox": "1", "hutch_sandbox": "2", "Referer": site.url, "X-API-Key": key}
    seen = fetch_json(site.bare, f"/seen?a=1&hutch_token={site.token}", {**forged, "Mine": "yes"})
    assert seen["url"] == f"http://{site.host}/seen?a=1"
    assert seen["headers"]["mine"] == "yes"
    assert not {name.lower() for name in forged} & seen["headers"].keys()


def test_a_browser_trades_the_token_for_a_cookie_that_other_origins_cannot_use(worker):
    site = worker.deploy(APP)
    with site.bare.open(f"/seen?hutch_token={site.token}", HTML) as response:
        assert (response.status, response.headers["Location"]) == (303, f"//{site.host}/seen")
        cookie = {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}
    assert "cookie" not in fetch_json(site.bare, "/seen", cookie)["headers"]
    status, page = site.bare.fetch("/", {**cookie, **HTML, "Origin": "http://other.localhost"})
    assert status == 403 and b"<h1>This worker is private</h1>" in page


def test_no_other_worker_of_the_same_name_has_the_url(daemon, worker):
    first = worker.deploy(APP, public=True)
    theirs = Worker(daemon.tenant(unique("tenant"), isolates=1), worker.name)
    with refused(404, "not_found"):
        theirs.api.get(f"/workers/{worker.inspect()['id']}")
    assert theirs.deploy(APP).host != first.host
    assert [each["name"] for each in theirs.api.get("/workers")] == [worker.name]

    daemon.api.delete(worker.route)
    assert worker.deploy(APP, public=True).host != first.host
    assert first.fetch()[0] == 502
    assert len(worker.inspect()["versions"]) == 1


def test_replies_stream_and_websockets_pass(worker):
    site = worker.deploy(APP, max_isolates=1)
    with site.open("/stream") as response, site.websocket("/socket") as connection:
        assert response.readline() == b"first\n"
        assert ask(connection) == b"A"
        site.fetch("/open")
        assert response.read() == b"last\n"


def test_one_connection_carries_bodies_of_every_size_and_framing(worker):
    site = worker.deploy(APP, public=True)
    large = os.urandom(24 << 20)
    connection = HTTPConnection(site.host)
    connection.sock = site.connect()

    def send(method, target, body=None):
        connection.request(method, target, body)
        response = connection.getresponse()
        return response.status, hashlib.sha256(response.read()).digest()

    for method, target, body, status, expected in [
        ("POST", "/echo", b"", 200, b""),
        ("POST", "/echo", b"small", 200, b"small"),
        ("POST", "/echo", large[:20_000], 200, large[:20_000]),
        ("POST", "/echo", large, 200, large),
        ("POST", "/echo", iter([b"in ", b"chunks"]), 200, b"in chunks"),
        ("POST", "/ignore", large, 200, b"unread"),
        ("HEAD", "/", None, 200, b""),
        ("GET", "/empty", None, 204, b""),
        ("GET", "/", None, 200, b"hello"),
    ]:
        assert send(method, target, body) == (status, hashlib.sha256(expected).digest()), target
    connection.close()


@pytest.mark.slow
def test_a_reply_that_outruns_its_upload_by_too_much_is_refused(worker):
    site = worker.deploy(APP)
    status, body = site.fetch("/endless", body=bytes(4 << 20))
    assert status == 413 and b"128 MiB" in body
    assert site.fetch() == (200, b"hello")


@pytest.mark.slow
def test_an_upload_that_the_handler_never_reads_is_dropped_so_a_hang_up_is_seen(worker):
    site = worker.deploy(APP)
    site.send("POST", "/hold", bytes(32 << 20)).close()
    worker.wait_for_requests(0)


@pytest.mark.slow
def test_deploys_that_wait_hold_a_bounded_amount_of_code(daemon, threads):
    worker = Worker(daemon.tenant(unique("tenant"), isolates=1), "app")
    slow = b"await new Promise((wake) => setTimeout(wake, 3000)); throw 1; //" + b"x" * (30 << 20)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo("main.js")
        member.size = len(slow)
        archive.addfile(member, io.BytesIO(slow))
    body = {"archive": worker.api.post("/archives", packed.getvalue())["digest"], "memory_mb": 1024}

    deploys = [threads.submit(worker.api.put, worker.route, body) for _ in range(16)]
    assert "rate_limited" in {each.exception().code for each in deploys}


@pytest.mark.slow
def test_one_tenants_visitors_leave_room_for_anothers(daemon, worker, cleanup):
    site = Worker(daemon.tenant(unique("tenant"), isolates=8), "app").deploy(APP)
    for _ in range(256):
        cleanup.enter_context(site.websocket("/socket"))
    assert site.fetch()[0] == 429
    assert worker.deploy(APP).fetch()[0] == 200


@pytest.mark.parametrize("line", ["CONNECT /", "GET http://other.test/", "OPTIONS *"])
def test_a_request_that_is_not_for_a_path_is_refused(worker, line):
    site = worker.deploy(APP, public=True)
    with site.connect() as connection:
        connection.sendall(f"{line} HTTP/1.1\r\nHost: {site.host}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_client_that_hangs_up_at_any_point_leaves_no_request_behind(worker):
    site = worker.deploy(APP, public=True)
    head = f"POST /echo HTTP/1.1\r\nHost: {site.host}\r\nContent-Length: %d\r\n\r\nshort"
    for length in (100, 1_000_000):
        with site.connect() as connection:
            connection.sendall((head % length).encode())
    with site.send("GET", "/hold").sock, site.open("/stream"), site.websocket("/socket"):
        worker.wait_for_requests(3)
    worker.wait_for_requests(0)


def test_making_a_worker_private_disconnects_only_those_without_a_token(worker, threads):
    site = worker.deploy(APP, public=True)
    holder = Preview(f"{site.url}?hutch_token={worker.inspect()['token']}")
    with site.websocket("/socket") as anonymous, holder.websocket("/socket") as known:
        waiting = threads.submit(site.fetch, "/hold")
        worker.wait_for_requests(3)
        worker.deploy(APP)
        assert receive_all(anonymous) == b""
        assert waiting.result()[0] == 403
        assert ask(known) == b"A"


# Versions


@pytest.mark.parametrize(
    ("program", "options", "reason"),
    [
        ({"a.js": "\nexport default { fetch( };"}, {}, r"a\.js:2"),
        ({"a.ts": "\n\nconst a: number = 1;\nthrow new Error('boom');"}, {}, r"(?s)boom.*a\.ts:4"),
        ("export default {};", {}, "fetch"),
        ("for (;;);", {"cpu_time_ms": 50}, "CPU time"),
        (APP, {"secrets": ["missing"]}, "missing"),
        (APP, {"name": "other"}, "name"),
    ],
    ids=["syntax", "throw", "no handler", "loop", "secret", "unknown option"],
)
def test_a_deploy_that_fails_says_why_and_changes_nothing(daemon, worker, program, options, reason):
    site = worker.deploy(APP)
    for target in (worker, Worker(daemon.api, "new")):
        with pytest.raises(ApiError, match=reason):
            target.deploy(program, **options)
    assert [len(each["versions"]) for each in daemon.api.get("/workers")] == [1]
    assert site.fetch() == (200, b"hello")
    worker.wait_for_isolates(1)


def test_requests_under_way_finish_on_the_old_version(worker):
    site = worker.deploy(APP, env={"WORD": "old"})
    with site.websocket("/socket") as connection:
        assert worker.deploy(APP, env={"WORD": "new"}) == site
        assert site.fetch() == (200, b"new")
        assert ask(connection) == b"old"
    wait_until(lambda: [each["version"] for each in worker.isolates()] == [2], "the old one ends")


def test_a_rollback_goes_to_the_version_that_served_before_and_old_ones_are_dropped(worker):
    site = worker.deploy(APP, env={"WORD": "1"})
    with refused(409, "conflict", "first"):
        worker.roll_back()
    for number in range(2, 11):
        worker.deploy(APP, env={"WORD": str(number)})
    worker.roll_back(version=1)
    worker.deploy(APP, env={"WORD": "11"})

    assert [each["version"] for each in worker.inspect()["versions"]] == [1, *range(3, 12)]
    with refused(404, "not_found", "no version 2"):
        worker.roll_back(version=2)
    assert worker.roll_back()["version"] == 1
    assert site.fetch() == (200, b"1")


def test_a_tenants_workers_are_audited_count_as_storage_and_block_its_removal(daemon):
    name = unique("tenant")
    worker = Worker(daemon.tenant(name), "app")
    with refused(429, "quota_exceeded", "granted isolates"):
        worker.deploy(APP)
    daemon.api.put(f"/tenants/{name}", {"isolates": 1, "stored_mb": 1})
    large = APP + "//" + "x" * 600_000
    worker.deploy(large, idle_timeout_ms=1)
    with refused(429, "quota_exceeded", "storage"):
        worker.deploy(large)
    worker.wait_for_isolates(0)
    with refused(409, "conflict", "workers"):
        daemon.api.delete(f"/tenants/{name}")

    daemon.api.delete(worker.route, tenant=name)
    events = [
        json.loads(each) for each in worker.api.download("/events", type="worker").splitlines()
    ]
    assert [(each["type"], each.get("key")) for each in events] == [
        ("worker.deployed", key_id(worker.api)),
        ("worker.removed", None),
    ]
    daemon.api.delete(f"/tenants/{name}")


# Keys


def test_revoking_a_key_ends_its_token_and_stops_the_worker_that_it_deployed(daemon):
    name = unique("tenant")
    deployer, guest, heir = (Worker(daemon.tenant(name, isolates=2), "app") for _ in range(3))
    deployer.deploy(APP)
    guests, heirs = (Preview(each.inspect()["url"]) for each in (guest, heir))

    with guests.websocket("/socket") as connection:
        daemon.api.delete(f"/keys/{key_id(guest.api)}")
        assert receive_all(connection) == b""
    assert guests.fetch()[0] == 403

    with heirs.websocket("/socket") as connection:
        daemon.api.delete(f"/keys/{key_id(deployer.api)}")
        status, body = heirs.fetch()
        assert status == 403 and b"revoked" in body
        assert receive_all(connection) == b""
    assert heir.inspect()["state"] == "stopped"
    assert heir.roll_back(version=1)["key"] == key_id(heir.api)
    assert heirs.fetch() == (200, b"hello")


def test_a_key_with_a_narrower_grant_cannot_use_a_worker_that_has_the_workspace(daemon):
    name = unique("tenant")
    owner, reader = (Worker(daemon.tenant(name, isolates=2), "app") for _ in range(2))
    workspace = owner.api.post("/workspaces", {"name": "data"})["id"]
    owner.api.post(
        "/workspaces/data/grants", {"key": key_id(reader.api), "access": "read", "pattern": "**"}
    )
    owner.deploy(APP, workspaces=[{"name": "data", "read_only": True}])
    readers = Preview(reader.inspect()["url"])
    assert readers.fetch()[0] == 200

    owner.deploy(APP, workspaces=[{"name": "data"}]).fetch("/print", body=b"hidden")
    owner.wait_for_entry("hidden")
    assert readers.fetch()[0] == 403
    assert "token" not in reader.inspect()
    for act in (
        reader.log,
        reader.roll_back,
        lambda: reader.deploy(APP),
        lambda: reader.api.delete(reader.route),
    ):
        with refused(403, "denied", "workspace 'data'"):
            act()

    with refused(400, "invalid"):
        owner.deploy("console.log('hidden too')", workspaces=[{"name": "data"}])
    owner.wait_for_entry("hidden too")
    owner.deploy(APP).fetch("/print", body=b"shown")
    reader.wait_for_entry("shown")
    assert [entry["text"] for entry in reader.log()] == ["shown"]
    assert not any("guard" in entry for entry in owner.log())
    owner.api.delete(owner.route)
    daemon.api.delete(f"/workspaces/{workspace}")


# Scaling


def test_an_idle_worker_has_no_isolate_and_starts_one_only_for_a_visitor_who_may(daemon, worker):
    site = worker.deploy(APP, idle_timeout_ms=1)
    worker.wait_for_isolates(0)
    assert site.bare.fetch()[0] == 403
    assert worker.inspect()["state"] == "idle"
    assert site.fetch("/later")[0] == 200
    worker.wait_for_entry("done later")
    worker.wait_for_isolates(0)

    events = daemon.api.download("/events", task=f"worker:{worker.name}", type="sandbox.created")
    assert len(events.splitlines()) == 2
    listed = {each["id"] for each in daemon.api.get("/sandboxes", all=True)}
    assert not listed & {json.loads(each)["sandbox"] for each in events.splitlines()}


def test_one_isolate_serves_waiting_requests_until_it_is_full(worker, cleanup):
    site = worker.deploy(APP, max_isolates=2)
    for _ in range(65):
        cleanup.enter_context(site.websocket("/socket"))
    assert len(worker.isolates()) == 2
    assert 32 < max(each["requests"] for each in worker.isolates()) <= 64


def test_a_request_does_not_wait_behind_a_loop(daemon, worker, threads):
    site = worker.deploy(APP)
    looping = threads.submit(site.fetch, "/loop")
    first = worker.wait_for_entry("looping")["isolate"]
    assert site.fetch() == (200, b"hello")
    assert len(worker.isolates()) >= 2 and not looping.done()
    assert daemon.api.get("/sandboxes") == []

    daemon.api.delete(f"/sandboxes/{first}")
    assert looping.result()[0] == 502


@pytest.mark.parametrize(
    ("target", "status", "words", "reason"),
    [("/loop", 504, b"CPU time", "cpu-time"), ("/bomb", 507, b"memory", "memory")],
)
def test_a_limit_ends_one_isolate_and_the_next_request_works(daemon, target, status, words, reason):
    worker = Worker(daemon.tenant(unique("tenant"), isolates=1), "app")
    site = worker.deploy(APP, cpu_time_ms=200 if target == "/loop" else 30_000)
    answer = site.fetch(target)
    assert answer[0] == status and words in answer[1]
    assert site.fetch() == (200, b"hello")
    assert worker.wait_for_entry(reason)["source"] == "hutch"


def test_fresh_gives_each_request_an_isolate_that_ends_after_its_background_work(daemon, threads):
    worker = Worker(daemon.tenant(unique("tenant"), isolates=2), "app")
    site = worker.deploy(APP, fresh=True)
    answers = list(threads.map(lambda _: fetch_json(site, "/id"), range(6)))
    assert len({each["id"] for each in answers}) == 6
    assert {each["count"] for each in answers} == {1}
    site.fetch("/later")
    worker.wait_for_isolates(0)
    worker.wait_for_entry("done later")


def test_idle_isolates_give_way_within_the_grant_and_busy_ones_do_not(daemon):
    api = daemon.tenant(unique("tenant"), isolates=1)
    first, second = (Worker(api, name).deploy(APP) for name in ("first", "second"))
    with first.websocket("/socket") as connection:
        with second.open() as response:
            assert (response.status, response.headers["Retry-After"]) == (503, "1")
        assert ask(connection) == b"A"
    wait_until(lambda: second.fetch()[0] == 200, "the second worker has room")


def test_withdrawing_a_tenants_isolates_stops_its_workers(daemon):
    name = unique("tenant")
    worker = Worker(daemon.tenant(name, isolates=1), "app")
    site = worker.deploy(APP)
    with site.websocket("/socket") as connection:
        daemon.api.put(f"/tenants/{name}", {"isolates": 0})
        assert receive_all(connection) == b""
    assert site.fetch()[0] == 502
    worker.wait_for_entry("not been granted")


def test_a_drain_lets_a_request_finish_and_refuses_later_ones(daemon, worker, threads, cleanup):
    site = worker.deploy(APP)
    cleanup.callback(daemon.api.delete, "/drain")
    with site.websocket("/socket") as connection:
        drain = threads.submit(daemon.api.post, "/drain")
        wait_until(lambda: site.fetch()[0] == 503, "new requests are refused")
        assert ask(connection) == b"A"
    drain.result()
    worker.wait_for_isolates(0)


def test_removing_a_worker_ends_its_requests_and_isolates(daemon, worker):
    site = worker.deploy(APP)
    with site.open("/stream") as response:
        (isolate,) = worker.isolates()
        daemon.api.delete(worker.route)
        with pytest.raises((IncompleteRead, ConnectionError)):
            response.read()
    assert daemon.api.get(f"/sandboxes/{isolate['id']}")["state"] == "ended"


# Logs


def test_an_uncaught_error_is_logged_with_its_line_and_hidden_from_the_visitor(worker):
    with worker.deploy(APP).open("/throw") as response:
        assert response.status == 500
        assert b"private words" not in response.read()
        assert not [name for name in response.headers if name.lower().startswith("hutch-")]
    entry = worker.wait_for_entry("private words")
    line = APP[: APP.index("private words")].count("\n") + 1
    assert (entry["level"], entry["version"]) == ("error", 1)
    assert f"main.js:{line}:" in entry["text"]


def test_the_client_follows_the_log_and_escapes_what_could_act_on_a_terminal(hutch, worker):
    site = worker.deploy(APP)
    for text in (b"old", b"last"):
        site.fetch("/print", body=text)
    worker.wait_for_entry("last")
    with hutch.spawn("worker", "logs", "-f", "-n", "1", worker.name) as follower:
        assert re.fullmatch(rb"\S+Z  v1  warn   last\n", follower.stdout.readline())
        site.fetch("/print", body=b"\x1b[2Jone\ntwo")
        assert follower.stdout.readline().endswith(b"  \\x1b[2Jone\n")
        assert follower.stdout.readline() == b"    two\n"


def test_a_flood_is_dropped_and_counted_and_the_log_stays_bounded(daemon, worker):
    site = worker.deploy(APP)
    site.fetch("/flood")

    def reports_a_drop():
        site.fetch("/print", body=b"after")
        return any("were dropped" in entry["text"] for entry in worker.log(last=2))

    wait_until(reports_a_drop, "the drop is reported")
    files = daemon.state_dir.glob(f"worker-logs/{worker.inspect()['id']}*")
    assert 1 << 20 <= sum(path.stat().st_size for path in files) < 2.2 * (1 << 20)


# Restarts


def test_a_worker_outlasts_a_crash_a_restart_and_a_restore_without_a_listener(new_daemon, tmp_path):
    daemon = new_daemon()
    worker = Worker(daemon.api, "app")
    site = worker.deploy(APP, env={"WORD": "first"})
    worker.deploy(APP, env={"WORD": "second"})

    for stop in (daemon.kill, daemon.stop):
        site.fetch("/print", body=stop.__name__.encode())
        isolate = worker.wait_for_entry(stop.__name__)["isolate"]
        pid = daemon.api.get(f"/sandboxes/{isolate}")["machine"]["pid"]
        stop()
        daemon.start()
        assert daemon.api.get(f"/sandboxes/{isolate}")["state"] == "ended"
        wait_until(lambda pid=pid: not os.path.exists(f"/proc/{pid}"), "its process is gone")
        assert site.fetch() == (200, b"second")
    assert [entry["text"] for entry in worker.log()] == ["kill", "stop"]

    backup = tmp_path / "backup"
    subprocess.run(daemon.command(backup=backup), check=True)
    restored = new_daemon(start=False)
    subprocess.run(restored.command(restore=backup), check=True)
    restored.start()
    assert Preview(Worker(restored.api, "app").roll_back()["url"]).fetch() == (200, b"first")
