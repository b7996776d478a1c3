"""Lets the daemons of one run share their template snapshots, as harness/templates.py describes."""

import os
import tempfile

import pytest

from harness.daemon import open_daemons
from harness.templates import SNAPSHOTS_VARIABLE


def pytest_configure(config):
    """Workers inherit the variable."""
    if SNAPSHOTS_VARIABLE not in os.environ:
        store = tempfile.TemporaryDirectory(prefix="hutch-snapshots-", dir="/var/tmp")
        os.environ[SNAPSHOTS_VARIABLE] = store.name
        config.add_cleanup(store.cleanup)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown():
    for daemon in open_daemons:
        daemon.offer_template_snapshots()
