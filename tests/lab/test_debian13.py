"""The quickstart on a new Debian 13. test_package.py has the package on it."""

import json
import os
import re
from contextlib import closing

import pytest
from fresh_debian import CHECKOUT
from outer_vm import OuterVm

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]


def test_the_quickstart_needs_no_backports_and_builds_only_what_its_run_needs(after_quickstart):
    system = after_quickstart
    assert "backports" not in system.run("apt-cache policy")
    assert sorted(os.listdir(system.path("/var/cache/hutch/templates"))) == [
        "base",
        "builder",
        "isolate",
    ]
    assert system.run(f"find {CHECKOUT}/build/tests -type f -executable") == ""


def test_the_quickstart_logs_its_progress_with_estimates(after_quickstart):
    log = after_quickstart.path("/root/quickstart.log").read_text()
    for step in ("Debian's packages", "The programs"):
        assert re.search(rf"{step}: .*, about \d+ (s|min) left", log), log


def test_the_code_compiles_without_a_warning_and_passes_its_unit_tests(after_quickstart):
    after_quickstart.run(
        f"cd {CHECKOUT}; meson setup /var/tmp/strict -Dwerror=true; "
        "meson test -C /var/tmp/strict --suite unit --print-errorlogs; rm -r /var/tmp/strict"
    )


def test_the_quickstart_ends_by_running_python_on_kvm(after_quickstart, tmp_path):
    with closing(OuterVm(tmp_path, init="init-systemd", root=after_quickstart.root)) as vm:
        vm.wait_for_boot()
        vm.run(
            "mkdir /etc/hutch; printf 'pool-size = 0\nguest-timeout = 5m' >/etc/hutch/hutchd.conf"
        )
        output = vm.run(f"{CHECKOUT}/scripts/quickstart", seconds=2400)
        assert "\n42\nhutch is ready" in output
        status = json.loads(vm.run("/usr/local/bin/hutch status --json"))
        assert (status["accelerator"], status["transport"]) == ("kvm", "vsock")
