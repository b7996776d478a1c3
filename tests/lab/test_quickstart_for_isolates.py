"""`scripts/quickstart --isolates` on a new Debian. It boots nothing, and so needs no lab."""

import os

import pytest
from fresh_debian import CHECKOUT, fresh_debian

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_it_runs_javascript_without_qemu_or_a_kernel(release):
    with fresh_debian(release) as system:
        system.add_checkout()
        assert "\n42\nhutch is ready" in system.run(f"{CHECKOUT}/scripts/quickstart --isolates")
        assert sorted(os.listdir(system.path("/var/cache/hutch"))) == ["builds", "templates"]
        assert os.listdir(system.path("/var/cache/hutch/templates")) == ["isolate"]
        packages = system.run("dpkg --get-selections")
        assert "qemu" not in packages and "linux-source" not in packages
