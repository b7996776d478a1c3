"""The first boot of a template. Most other tests start from a snapshot that another daemon made."""

import pytest
from guest import SMALL

from harness.daemon import LAUNCHERS


def boots(daemon):
    return daemon.log.count("booting the template")


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_template_boots_once_for_all_its_sandboxes_and_restarts(new_daemon, launcher):
    daemon = new_daemon(boots_templates=True, launcher=launcher)
    assert daemon.create(**SMALL).run("echo first") == "first"
    assert boots(daemon) == 1
    daemon.restart()
    assert daemon.create(**SMALL).run("echo second") == "second"
    assert boots(daemon) == 1


def test_the_harness_spares_a_new_daemon_the_boot(daemon, new_daemon):
    daemon.create(**SMALL)
    daemon.offer_template_snapshots()
    later = new_daemon()
    assert later.create(**SMALL).run("echo restored") == "restored"
    assert boots(later) == 0
