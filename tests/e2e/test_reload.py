"""Settings that change under a running daemon, and its log."""

import json
import os
import signal

import pytest

from harness import ApiError, wait_until


@pytest.fixture
def reload(sole_daemon, tmp_path):
    """Writes the settings file, and returns what the daemon logs about it."""
    file = tmp_path / "hutchd.conf"
    file.touch()
    sole_daemon.restart(config=file, pool_size=None, pool_templates="")

    def apply(text):
        seen = len(sole_daemon.log)
        file.write_text(text)
        os.kill(sole_daemon.pid, signal.SIGHUP)
        wait_until(lambda: "the settings " in sole_daemon.log[seen:], "the reload is logged")
        return sole_daemon.log[seen:]

    return apply


def test_a_reload_changes_limits_and_a_bad_file_changes_nothing(sole_daemon, reload):
    sandbox = sole_daemon.create()

    assert "only at a restart: domain\n" in reload("max-sandboxes = 1\r\ndomain = example.test\r\n")
    with pytest.raises(ApiError, match="max-sandboxes of 1"):
        sole_daemon.create()

    assert "line 3: max-memory" in reload("max-sandboxes = 7\n\nmax-memory = plenty\n")
    assert "line 2: tenant-cap" in reload("max-sandboxes = 7\ntenant-cap = not_a:rule\n")
    assert sole_daemon.api.get("/status")["capacity"]["sandboxes"] == 1
    assert sandbox.run("echo on") == "on"


def test_a_requests_id_is_in_its_reply_and_in_each_line_that_it_causes(sole_daemon, reload):
    reload("log-format = json\nlog-requests = yes\n")
    seen = len(sole_daemon.log)

    def lines():
        entries = map(json.loads, sole_daemon.log[seen:].splitlines())
        return [entry for entry in entries if entry.get("request") == "mine-1"]

    body, headers = {"template": "tiny"}, {"X-Request-Id": "mine-1"}
    with sole_daemon.api.open("POST", "/sandboxes", body, headers) as reply:
        assert reply.headers["X-Request-Id"] == "mine-1"
        made = json.load(reply)
    wait_until(lambda: any("status" in line for line in lines()), "the request is logged")
    *_, created, request = lines()
    assert made["id"] in created["message"]
    assert (request["method"], request["path"], request["status"]) == ("POST", "/v1/sandboxes", 201)

    with sole_daemon.api.open("GET", "/ping", None, {"X-Request-Id": "no\tword"}) as reply:
        assert reply.headers["X-Request-Id"].isalnum()
