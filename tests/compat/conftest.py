"""One daemon for all the clients, and sandboxes to share."""

import os

import e2b_code_interpreter
import pytest
from e2b import Sandbox

from harness import temporary_daemon

from .clients import HOUR, environment


@pytest.fixture(scope="session")
def daemon():
    # The templates boot while the first tests run.
    templates = "base,tiny,code-interpreter"
    with temporary_daemon(listen="127.0.0.1:0", pool_size=1, pool_templates=templates) as daemon:
        yield daemon


@pytest.fixture(scope="session")
def remote(daemon):
    return daemon.tenant("customer", isolates=10)


@pytest.fixture(scope="session", autouse=True)
def client_env(remote, tmp_path_factory):
    """Also the environment of this process, where the Python clients run."""
    env = environment(remote, tmp_path_factory.mktemp("home"))
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("E2B_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in env.items():
            patch.setenv(name, value)
        yield env


@pytest.fixture(autouse=True)
def leave_no_sandbox(daemon):
    before = set(daemon.sandboxes())
    yield
    for sandbox in set(daemon.sandboxes()) - before:
        sandbox.remove()


@pytest.fixture(scope="session")
def box(client_env):
    """A `base` sandbox that tests share."""
    with Sandbox.create(timeout=HOUR, envs={"COLOUR": "teal"}) as sandbox:
        yield sandbox


@pytest.fixture
def folder(box, request):
    """An empty directory in `box`."""
    path = f"/home/user/{request.node.originalname}"
    box.files.make_dir(path)
    yield path
    box.files.remove(path)


@pytest.fixture(scope="session")
def notebook(daemon, client_env):
    """A `code-interpreter` sandbox that tests share."""
    # On a busy host, the template's first boot takes longer than the client waits.
    daemon.create(template="code-interpreter").remove()
    with e2b_code_interpreter.Sandbox.create(timeout=HOUR) as sandbox:
        yield sandbox


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows the end of the daemon's log beside a failure."""
    report = yield
    if report.failed and (daemon := getattr(item, "funcargs", {}).get("daemon")):
        report.sections.append(("hutchd", "\n".join(daemon.log.splitlines()[-10:])))
    return report
