"""`hutch bench`."""

import signal

import pytest

from harness import wait_until


def ids(daemon):
    return {sandbox.id for sandbox in daemon.sandboxes()}


@pytest.mark.slow
def test_each_path_is_timed_and_only_its_own_sandboxes_are_removed(daemon, hutch):
    daemon.create(metadata={"hutch-bench": "another run's"})
    before = ids(daemon)

    report = hutch.json("bench", "--template", "tiny", "--rounds", 1, "--json")

    figures = {figure["name"]: figure for figure in report["figures"]}
    assert list(figures) == [
        *("ping", "create", "exec", "create, exec, remove"),
        *("pause", "resume", "fork", "upload", "download"),
    ]
    assert all(0 < figure["p50"] == figure["p99"] for figure in figures.values())
    assert "from_pool" in figures["create"]
    assert report["accelerator"] == daemon.api.get("/status")["accelerator"]
    warnings = " ".join(report["warnings"])
    assert "no interpreter" in warnings
    assert ("emulated" in warnings) == (report["accelerator"] == "tcg")
    assert ids(daemon) == before


def test_an_interrupted_run_leaves_nothing(daemon, hutch):
    before = ids(daemon)
    with hutch.spawn("bench", "--template", "tiny", "--rounds", 1000) as process:
        # The list of ended ones shows a sandbox however briefly it ran.
        known = {entry["id"] for entry in daemon.api.get("/sandboxes", all=True)}
        wait_until(
            lambda: {entry["id"] for entry in daemon.api.get("/sandboxes", all=True)} - known,
            "it has made a sandbox",
        )
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    assert ids(daemon) == before


@pytest.mark.slow
def test_a_tenants_run_that_meets_its_quota_says_so_and_leaves_nothing(daemon, hutch):
    tenant = daemon.tenant("bench", sandboxes=1)
    env = {"HUTCH_URL": f"http://{tenant.address}", "HUTCH_API_KEY": tenant.key}

    result = hutch("bench", "--template", "tiny", "--rounds", 1, env=env)

    assert result.status == 125
    assert "cannot time fork" in result.stderr
    assert "quota" in result.stderr
    assert tenant.get("/sandboxes") == []
