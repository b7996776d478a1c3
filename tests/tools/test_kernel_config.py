"""kernel-config/check, which stops a kernel build whose configuration lost an option."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / "kernel-config/check"
FRAGMENT = "# A comment.\nCONFIG_EROFS_FS=y\nCONFIG_NR_CPUS=8\n# CONFIG_MODULES is not set\n"


@pytest.fixture
def check(tmp_path):
    def run(*options):
        (tmp_path / "fragment").write_text(FRAGMENT)
        (tmp_path / "config").write_text("\n".join(options) + "\n")
        return subprocess.run(
            [CHECK, "config", "fragment"], cwd=tmp_path, capture_output=True, text=True
        )

    return run


def test_a_configuration_that_kept_every_option_passes(check):
    result = check("CONFIG_EROFS_FS=y", "CONFIG_NR_CPUS=8", "CONFIG_MODULES_TREE_LOOKUP=y")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_dropped_option_fails_and_is_named_with_its_line(check):
    result = check("# CONFIG_EROFS_FS is not set", "CONFIG_NR_CPUS=8")
    assert result.returncode == 1
    assert "fragment:2:" in result.stderr
    assert "CONFIG_EROFS_FS=y" in result.stderr


def test_an_option_with_another_value_fails(check):
    result = check("CONFIG_EROFS_FS=y", "CONFIG_NR_CPUS=80")
    assert result.returncode == 1
    assert "CONFIG_NR_CPUS=8" in result.stderr


def test_an_option_that_was_forced_on_fails(check):
    result = check("CONFIG_EROFS_FS=y", "CONFIG_NR_CPUS=8", "CONFIG_MODULES=y")
    assert result.returncode == 1
    assert "CONFIG_MODULES" in result.stderr
