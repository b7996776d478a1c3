"""Daemons and sandboxes for the tests.

Tests share one daemon unless they stop it, count what it holds, or need other settings.
"""

from contextlib import ExitStack

import pytest

from harness import Daemon, temporary_daemon

HOUR_MS = 3_600_000

# These files start first, so that no worker is left with a long one when the other has finished.
LONGEST = [
    "test_interpreter",
    "test_network",
    "test_restart",
    "test_secrets",
    "test_openapi",
    "test_environment",
    "test_upgrade",
    "test_crashes",
    "test_pause",
    "test_workspaces",
    "test_workspace_merges",
    "test_pressure",
    "test_branches",
    "test_workspace_model",
    "test_without_root",
]


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(LONGEST)))


@pytest.fixture(scope="session")
def shared_daemon():
    with temporary_daemon(pool_size=2, listen="127.0.0.1:0") as daemon:
        yield daemon


@pytest.fixture
def daemon(shared_daemon):
    """The shared daemon. What the test makes in it is removed afterwards."""
    api = shared_daemon.api

    def ids(kind):
        return {entry["id"] for entry in api.get(f"/{kind}")}

    sandboxes, snapshots = ids("sandboxes"), ids("snapshots")
    yield shared_daemon
    for made in ids("sandboxes") - sandboxes:
        shared_daemon.sandbox(made).discard()
    for made in ids("snapshots") - snapshots:
        api.delete(f"/snapshots/{made}")


@pytest.fixture
def api(daemon):
    return daemon.api


@pytest.fixture
def hutch(daemon):
    return daemon.cli


@pytest.fixture
def fresh(daemon):
    """A `tiny` sandbox that the test may ruin."""
    return daemon.create()


@pytest.fixture(scope="module")
def box(shared_daemon):
    """A `tiny` sandbox that a module's tests share."""
    sandbox = shared_daemon.create(timeout_ms=HOUR_MS)
    yield sandbox
    sandbox.remove()


@pytest.fixture(scope="module")
def base_box(shared_daemon):
    """A `base` sandbox that a module's tests share."""
    sandbox = shared_daemon.create(template="base", timeout_ms=HOUR_MS)
    yield sandbox
    sandbox.remove()


@pytest.fixture(scope="session")
def isolate_daemon():
    with temporary_daemon(listen="127.0.0.1:0") as daemon:
        yield daemon


@pytest.fixture
def isolates(isolate_daemon):
    """A shared daemon that boots no machine unless asked. The test's sandboxes are removed."""
    before = {sandbox.id for sandbox in isolate_daemon.sandboxes()}
    yield isolate_daemon
    for sandbox in isolate_daemon.sandboxes():
        if sandbox.id not in before:
            sandbox.discard()


@pytest.fixture(scope="session")
def spare_daemon():
    with temporary_daemon(start=False) as daemon:
        yield daemon


@pytest.fixture
def sole_daemon(spare_daemon):
    """An empty daemon without a pool, which the test may kill, or restart with other settings."""
    settings = dict(spare_daemon.settings)
    spare_daemon.start()
    yield spare_daemon
    try:
        spare_daemon.settings = settings
        if not spare_daemon.running:
            spare_daemon.start()
        for snapshot in spare_daemon.api.get("/snapshots"):
            spare_daemon.api.delete(f"/snapshots/{snapshot['id']}")
    finally:
        spare_daemon.close()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_daemon(cleanup):
    """Makes daemons with state directories of their own."""
    return lambda **settings: cleanup.enter_context(temporary_daemon(**settings))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of each daemon's log beside a failure."""
    report = yield
    if report.failed:
        values = getattr(item, "funcargs", {}).values()
        for daemon in {value for value in values if isinstance(value, Daemon)}:
            if daemon.log_path.exists():
                report.sections.append(("hutchd", "\n".join(daemon.log.splitlines()[-20:])))
    return report
