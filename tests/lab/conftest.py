"""pytest runs out here, at full speed, and sends each command into the lab."""

import pytest
from lab_daemon import LOGS, TINY_CACHE
from outer_vm import CACHE, OuterVm


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    vm = OuterVm(tmp_path_factory.mktemp("lab"))
    try:
        vm.wait_for_boot()
        vm.run(f"mkdir -p {LOGS} {TINY_CACHE}/templates")
        # A daemon copies in the image of every template that it finds, which is slow over 9p.
        for entry in ("kernel", "templates/tiny"):
            vm.run(f"cp -rL {CACHE}/{entry} {TINY_CACHE}/{entry}")
        yield vm
    finally:
        vm.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    lab = item.funcargs.get("lab")
    if report.failed and lab:
        report.sections.append(("the lab's console", lab.console.read_text(errors="replace")))
        if lab.is_answering:
            report.sections.append(("logs", lab.run(f"tail -v -n 60 {LOGS}/* 2>&1 || true")))
    return report
