"""The shim's scanner and rewriter, which are plain JavaScript and so run in Node here."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.paths import CACHE

MODULES = CACHE / "node-tools/node_modules"


def check(name):
    script = Path(__file__).with_name("rewrite_properties.mjs")
    command = [MODULES / ".bin/node", script, name, os.environ.get("HUTCH_TEST_SEED", "1")]
    subprocess.run(command, env={"NODE_PATH": MODULES}, check=True, timeout=120)


def test_a_rewritten_cell_declares_the_same_names_and_has_the_same_value():
    check("cells")


@pytest.mark.slow
def test_the_statements_of_real_libraries_end_where_acorn_says():
    check("libraries")


def test_the_rewriter_accepts_any_text():
    check("damage")
