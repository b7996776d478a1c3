"""Events and the audit trail, as a tenant and the operator see them."""

import hashlib
import json
import re

import pytest

from harness import Sandbox, refused, wait_until

HIDDEN = "a-value-of-the-environment"


def records(api, route="/audit", **query):
    return [json.loads(line) for line in api.download(route, **query).splitlines()]


def printed(hutch, *arguments):
    return [json.loads(line) for line in hutch.ok(*arguments).splitlines()]


@pytest.fixture(scope="module")
def audited(shared_daemon):
    """A sandbox that one key made, another used, and the first removed."""
    maker, user = shared_daemon.tenant("audited"), shared_daemon.tenant("audited")
    maker.headers["Hutch-Task"] = "migrate"
    user.headers["Hutch-Step"] = "two"
    made = maker.post("/sandboxes", {"template": "tiny", "name": "told", "env": {"A": HIDDEN}})
    box = Sandbox(user, made["id"])
    box.exec('echo "$A $B"; exit 3', env={"B": HIDDEN})
    box.exec(["echo", "\x1b[2J\nforged"], tag="hutch.hidden")
    box.write("note", HIDDEN.encode())
    box.read("note")
    box.pause()
    box.resume()
    maker.delete(box.route)
    return maker, user, box


def test_each_action_is_recorded_in_order_with_the_key_that_acted(audited):
    maker, user, box = audited
    found = records(maker, sandbox=box.id)
    by_user = [
        *("command.started", "command.ended") * 2,
        *("file.uploaded", "file.downloaded", "sandbox.paused", "sandbox.resumed"),
    ]

    assert [(r["type"], r["key"], r["task"], r.get("step")) for r in found] == [
        ("sandbox.created", maker.key[4:12], "migrate", None),
        *[(kind, user.key[4:12], "migrate", "two") for kind in by_user],
        ("sandbox.ended", maker.key[4:12], "migrate", None),
    ]
    assert found[1]["details"]["command"] == """sh -c 'echo "$A $B"; exit 3'"""
    assert found[2]["details"]["code"] == 3
    assert found[5]["details"]["path"] == "note"


def test_the_files_hold_no_values_and_check_out_with_sha256_alone(daemon, audited):
    stored = b"".join(p.read_bytes() for p in daemon.state_dir.glob("audit/*/*/*"))
    assert HIDDEN.encode() not in stored
    assert audited[0].key[12:].encode() not in stored

    previous = ""
    for path in sorted(daemon.state_dir.glob("audit/audited/actions/*")):
        for line in path.read_bytes().splitlines():
            record = json.loads(line)
            assert record["prev"] == previous
            previous = hashlib.sha256(line.rpartition(b',"hash":')[0]).hexdigest()
            assert record["hash"] == previous
    assert previous in daemon.cli.ok("audit", "--verify", "--tenant", "audited")


def test_the_client_filters_by_tenant_sandbox_task_type_and_time(hutch, audited):
    box = audited[2]
    whole = printed(hutch, "audit", box.id[:10])
    paused = next(i for i, record in enumerate(whole) if record["type"] == "sandbox.paused")
    moment = whole[paused]["time"]

    assert printed(hutch, "audit", "--task", "migrate", "--since", "1h") == whole
    assert printed(hutch, "audit", "--tenant", "audited", "--sandbox", "told") == whole
    assert printed(hutch, "audit", box.id, "--since", moment) == whole[paused:]
    assert printed(hutch, "audit", box.id, "--until", moment) == whole[:paused]
    assert printed(hutch, "audit", box.id, "--type", "file", "-n", 1) == [whole[paused - 1]]
    administration = printed(hutch, "audit", "--tenant", "audited", "--type", "tenant,key")
    assert [record["type"] for record in administration] == ["tenant.set", "key.created"] * 2
    assert "'soon' is not a time" in hutch("audit", "--since", "soon").stderr
    assert "no sandbox 'stranger'" in hutch("events", "stranger").stderr


def test_events_are_a_line_each_whatever_a_command_holds(hutch, audited):
    lines = hutch.ok("events", audited[2].id).splitlines()

    assert len(lines) == 10
    assert re.search(r"command.started +echo '\\x1b\[2J\\nforged'", lines[3])
    assert re.search(r"command.ended +pid=\d+ code=3$", lines[2])
    assert re.search(r"sandbox.ended +reason=removed", lines[-1])


def test_a_cell_and_a_command_that_cannot_start_are_recorded(daemon, base_box):
    daemon.cli.ok("code", "-l", "bash", base_box.id, "echo 42")
    assert daemon.cli("exec", base_box.id, "--", "no-such-program").status == 127

    found = records(daemon.api, "/events", sandbox=base_box.id, type="cell,command.failed")
    assert [r["summary"] for r in found] == ["echo 42 language=bash", "no-such-program user=user"]


def test_a_tenant_sees_nothing_of_others_or_of_an_earlier_one_of_its_name(daemon, audited):
    earlier = daemon.tenant("passing")
    with refused(403, "denied"):
        earlier.get("/keys")
    assert [record["type"] for record in records(earlier)] == ["request.denied"]
    assert records(earlier, sandbox=audited[2].id) == []
    assert [report["trail"] for report in earlier.get("/audit/verification")] == ["passing/actions"]
    with refused(403, "denied"):
        records(earlier, tenant="audited")

    daemon.api.delete("/tenants/passing")
    assert records(daemon.tenant("passing")) == []


def test_a_follower_gets_new_events_until_its_key_is_revoked(daemon):
    api = daemon.tenant("following")
    with api.open("GET", "/events", follow=True) as stream:
        with refused(403, "denied"):
            api.get("/keys")
        assert json.loads(stream.readline())["summary"] == "method=GET route=/v1/keys"
        daemon.api.delete(f"/keys/{api.key[4:12]}")
        assert json.loads(stream.readline())["error"]["code"] == "unauthorized"


def test_a_crash_verifies_tampering_does_not_and_old_records_expire(new_daemon):
    daemon = new_daemon()
    daemon.api.put("/tenants/first", {})
    daemon.kill()
    daemon.start()
    assert "records 1 to 3 are intact" in daemon.cli.ok("audit", "--verify")

    daemon.stop()
    latest = max(daemon.state_dir.glob("audit/@operator/actions/*"))
    latest.write_text(latest.read_text().splitlines(keepends=True)[0])
    daemon.start()
    result = daemon.cli("audit", "--verify")
    assert (result.status, result.text) == (1, "@operator/actions: record 4 was removed")

    daemon.restart(audit_keep="1s")
    wait_until(lambda: not records(daemon.api, type="host,tenant"), "the records have expired")
    assert daemon.cli("audit", "--verify").status == 0
