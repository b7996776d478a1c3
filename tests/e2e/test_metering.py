"""Usage, costs and budgets. Times are checked against the clock before and after, not guessed."""

import csv
import os
import select
import signal
import time
from datetime import datetime

import pytest

from harness import Sandbox, refused, temporary_daemon, wait_until
from harness.preview import expose
from harness.wait import WAIT_TIMEOUT

PRICES = "currency = EUR\nvcpu-hour = 3600\ncpu-hour = 36\n"
ROUNDING = 0.005


@pytest.fixture(scope="module")
def metered(tmp_path_factory):
    """A daemon that reads its meters only when asked, so a crash finds nothing booked."""
    prices = tmp_path_factory.mktemp("metering") / "prices"
    prices.write_text(PRICES)
    with temporary_daemon(listen="127.0.0.1:0", prices=prices, meter_interval="1h") as daemon:
        yield daemon


def usage(sandbox):
    (row,) = sandbox.api.get("/usage", sandbox=sandbox.id)
    return row


def created_at(sandbox):
    return datetime.fromisoformat(sandbox.describe()["created_at"]).timestamp()


def during(action):
    before = time.time()
    action()
    return before, time.time()


def test_usage_stays_right_across_pause_fork_and_a_crash(metered):
    parent = metered.create()
    parent.run("head -c 2000000 /dev/urandom >ballast")
    first_pause = during(parent.pause)
    (child,) = parent.fork()
    removal = during(child.remove)
    resume = during(parent.resume)
    metered.kill()
    metered.start()
    second_pause = during(parent.pause)

    early, late = (
        first_pause[i] - created_at(parent) + second_pause[i] - resume[1 - i] for i in (0, 1)
    )
    paused = usage(parent)
    assert early - ROUNDING <= paused["alive_seconds"] <= late + ROUNDING
    early, late = (moment - created_at(child) for moment in removal)
    assert early - ROUNDING <= usage(child)["alive_seconds"] <= late + ROUNDING
    for sandbox in (parent, child):
        row = usage(sandbox)
        assert row["cpu_seconds"] == sandbox.describe()["cpu_used_ms"] / 1000
        assert row["vcpu_seconds"] == pytest.approx(2 * row["alive_seconds"])
        assert row["memory_gb_seconds"] == pytest.approx(row["alive_seconds"] / 2, abs=0.001)
        assert row["cost_by_lifetime"] == pytest.approx(row["vcpu_seconds"])
        assert row["cost_by_active_cpu"] == pytest.approx(row["cpu_seconds"] / 100, abs=1e-6)

    wait_until(lambda: usage(parent)["stored_gb_seconds"] > paused["stored_gb_seconds"], "it grows")
    assert usage(parent)["stored_bytes"] > 2_000_000
    assert usage(parent)["alive_seconds"] == paused["alive_seconds"]
    parent.remove()
    assert usage(parent)["stored_bytes"] == 0


def test_a_machine_lost_with_the_daemon_counts_up_to_its_last_reading(metered):
    sandbox = metered.create()
    before, pid = usage(sandbox), sandbox.qemu_pid
    metered.kill()
    with open(os.pidfd_open(pid)) as qemu:
        os.kill(pid, signal.SIGKILL)
        assert select.select([qemu], [], [], WAIT_TIMEOUT)[0]
    metered.start()
    assert sandbox.state == "ended"
    after = usage(sandbox)
    assert after == before | {"stored_bytes": 0, "stored_gb_seconds": after["stored_gb_seconds"]}


def test_a_spent_budget_pauses_and_refuses_until_it_is_raised(metered):
    metered.restart(meter_interval="100ms")
    api = metered.tenant("thrifty")
    api.headers["Hutch-Task"] = '=HYPERLINK("x");+1'
    sandbox = Sandbox(api, api.post("/sandboxes", {"template": "tiny"})["id"])
    metered.cli.ok("tenant", "set", "thrifty", "--budget", "0.01")

    sandbox.wait_for("paused")
    for attempt in (sandbox.resume, sandbox.fork, lambda: api.post("/sandboxes", {})):
        with refused(429, "quota_exceeded", "budget is 0.01 EUR"):
            attempt()
    assert "reason=budget" in metered.cli.ok("events", sandbox.id)
    assert " of 0.01" in metered.cli.ok("tenant", "ls")
    metered.cli.ok("tenant", "set", "thrifty", "--budget", "none")
    assert sandbox.resume()["state"] == "running"
    sandbox.remove()

    (own,) = [row for row in api.get("/usage", by="sandbox", since="1d") if "sandbox" in row]
    text = metered.cli.ok("usage", "--tenant", "thrifty", "--by", "task", "--since", "1d", "--csv")
    (line,) = [row for row in csv.DictReader(text.splitlines()) if row["task"]]
    assert own["sandbox"] == sandbox.id
    assert line["task"] == """'=HYPERLINK("x");'+1"""
    assert float(line["cost_by_lifetime"]) == own["cost_by_lifetime"]
    assert "BY-ACTIVE-CPU" in metered.cli.ok("usage", sandbox.id)


def test_bytes_that_leave_are_counted_once_and_outlast_the_sandbox(fresh):
    fresh.write("index.html", bytes(100_000))
    fresh.run("httpd -p 127.0.0.1:8000")
    assert expose(fresh, 8000).fetch()[0] == 200
    assert 100_000 < usage(fresh)["sent_bytes"] < 101_000
    fresh.remove()
    assert 100_000 < usage(fresh)["sent_bytes"] < 101_000


def test_without_prices_there_is_no_budget(daemon):
    with refused(409, "conflict", "--prices"):
        daemon.api.put("/tenants/hopeful", {"budget_cents": 100})
