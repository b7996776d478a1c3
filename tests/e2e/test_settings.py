"""The daemon's settings, and what stops it from starting."""

import subprocess

import pytest

from harness.wait import WAIT_TIMEOUT


@pytest.fixture
def unstarted(new_daemon):
    return new_daemon(start=False)


def _refusal(daemon, *arguments, **settings):
    """What the daemon says when it will not start."""
    command = [*daemon.command(**settings), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=WAIT_TIMEOUT)
    assert result.returncode > 0
    return result.stderr


def test_a_settings_file_is_read_as_people_save_it_and_flags_win(sole_daemon, tmp_path):
    config = tmp_path / "hutchd.conf"
    config.write_bytes(b"\xef\xbb\xbf# limits\r\n\r\n  max-sandboxes=7 \r\nmax-memory\t= 3 gb")
    sole_daemon.restart(config=config)
    capacity = sole_daemon.api.get("/status")["capacity"]
    assert (capacity["sandboxes"], capacity["memory_mb"]) == (7, 3072)
    sole_daemon.restart(max_sandboxes=9)
    assert sole_daemon.api.get("/status")["capacity"]["sandboxes"] == 9


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pool-sise = 2", "pool-sise"),
        ("max-sandboxes = many", "many"),
        ("max-sandboxes = -1", "max-sandboxes"),
        ("max-memory = 2 parsecs", "parsecs"),
        ("guest-timeout = soon", "soon"),
        ("accelerator = xen", "tcg"),
        ("just words", "="),
    ],
)
def test_a_bad_settings_file_names_its_line_and_the_cause(unstarted, tmp_path, line, cause):
    config = tmp_path / "hutchd.conf"
    config.write_text(f"# first\n\n{line}\n")
    message = _refusal(unstarted, config=config)
    assert cause in message
    assert f"{config}:3" in message or (str(config) in message and "line 3" in message)
    assert not unstarted.state_dir.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--no-such-flag"], "no-such-flag"),
        (["stray"], "stray"),
        (["--keep-ended", "forever"], "keep-ended"),
        (["--config", "/no/such/file"], "/no/such/file"),
        (["--group", "no-such-group"], "no-such-group"),
    ],
)
def test_a_bad_flag_is_named(unstarted, arguments, cause):
    assert cause in _refusal(unstarted, *arguments)


def test_a_missing_kernel_is_named_with_the_way_to_build_it(unstarted, tmp_path):
    unstarted.restart(cache_dir=tmp_path)
    report = unstarted.cli("doctor").text
    assert str(tmp_path / "kernel") in report
    assert "quickstart" in report


def test_a_socket_path_that_is_too_long_is_refused(unstarted):
    assert "long" in _refusal(unstarted, socket=unstarted.directory / ("s" * 120))


def test_a_second_daemon_takes_neither_the_state_directory_nor_the_socket(daemon, unstarted):
    assert str(daemon.state_dir) in _refusal(unstarted, state_dir=daemon.state_dir)
    assert str(daemon.socket) in _refusal(unstarted, socket=daemon.socket)
    assert daemon.api.get("/status")["pid"] == daemon.pid


def test_a_newer_state_directory_is_refused_by_version_and_left_alone(daemon, unstarted):
    assert (daemon.state_dir / "format").read_text().strip() == "1"
    precious = unstarted.state_dir / "machines/precious"
    precious.mkdir(parents=True)
    (unstarted.state_dir / "format").write_text("4711\n")
    assert "4711" in _refusal(unstarted)
    assert precious.exists()
