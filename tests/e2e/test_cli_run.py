"""`hutch run` and `hutch exec`: pipes, signals and exit statuses."""

import random
import signal
from subprocess import PIPE

import pytest
from guest import MB, wait_for_processes

from harness import wait_until

TINY = ("-t", "tiny")
WAITER = ("sh", "-c", "echo started; exec sleep 1000")


def test_run_pipes_everything_through_and_leaves_no_sandbox(daemon, hutch):
    before = daemon.sandboxes()
    data = random.Random(1).randbytes(MB)
    result = hutch("run", *TINY, "--", "sh", "-c", "cat; echo err >&2; exit 42", stdin=data)
    assert (result.status, result.stdout, result.stderr) == (42, data, "err\n")
    assert daemon.sandboxes() == before


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (["true"], 0, ""),
        (["sh", "-c", "exit 255"], 255, ""),
        (["/etc/passwd"], 126, "/etc/passwd"),
        (["no-such-program"], 127, "no-such-program"),
        (["sh", "-c", "kill -TERM $$"], 143, ""),
    ],
)
def test_exec_exits_as_a_shell_would(hutch, box, command, status, said):
    result = hutch("exec", box.id, "--", *command)
    assert (result.status, result.stdout) == (status, b"")
    assert said in result.stderr


def test_a_command_that_times_out_gives_124_and_keeps_its_output(hutch, box):
    result = hutch("exec", "--timeout", "1s", box.id, "--", *WAITER)
    assert (result.status, result.text) == (124, "started")
    assert "time" in result.stderr


@pytest.mark.parametrize("limit", ["--timeout", "--cpu-time"])
def test_a_run_that_passes_its_limit_gives_124(hutch, limit):
    result = hutch("run", *TINY, limit, "1s", "--", "sh", "-c", "while :; do :; done")
    assert result.status == 124
    assert "time" in result.stderr


def test_a_run_that_exhausts_memory_gives_137_and_says_so(hutch):
    small = ("--cpus", 1, "--memory", "128M", "--disk", "64 mb")
    result = hutch("run", *TINY, *small, "--", "tail", "/dev/zero")
    assert result.status == 137
    assert "out of memory" in result.stderr


def test_input_and_output_pass_as_they_come(hutch, box):
    with hutch.spawn("exec", box.id, "--", "cat", stdin=PIPE, bufsize=0) as client:
        for line in (b"one\n", b"two\n"):
            client.stdin.write(line)
            assert client.stdout.readline() == line
        client.stdin.close()
        assert client.wait() == 0


def test_a_command_that_ignores_endless_input_still_returns(hutch, box):
    with open("/dev/zero") as zeros, hutch.spawn("exec", box.id, "true", stdin=zeros) as client:
        assert client.wait() == 0


def test_a_command_ends_when_its_output_is_no_longer_read(hutch, box):
    with hutch.spawn("exec", box.id, "--", "yes") as client:
        assert client.stdout.readline() == b"y\n"
        client.stdout.close()
        assert client.wait() in (128 + signal.SIGPIPE, -signal.SIGPIPE)
    wait_for_processes(box, "yes", 0)


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_reaches_the_command(hutch, box, name):
    script = f"trap 'echo caught; exit 9' {name}; echo started; while :; do sleep 0.1; done"
    with hutch.spawn("exec", box.id, "--", "sh", "-c", script) as client:
        assert client.stdout.readline() == b"started\n"
        client.send_signal(signal.Signals[f"SIG{name}"])
        assert (client.stdout.read(), client.wait()) == (b"caught\n", 9)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_run_that_is_cut_short_leaves_no_sandbox(daemon, hutch, number):
    before = daemon.sandboxes()
    with hutch.spawn("run", *TINY, "--", *WAITER) as client:
        assert client.stdout.readline() == b"started\n"
        client.send_signal(number)
        assert client.wait() in (128 + number, -number)
    wait_until(lambda: daemon.sandboxes() == before, "the sandbox is gone")


def test_exec_goes_on_through_a_pause(hutch, fresh):
    with hutch.spawn("exec", fresh.id, "--", "cat", stdin=PIPE, bufsize=0) as client:
        client.stdin.write(b"before\n")
        assert client.stdout.readline() == b"before\n"
        fresh.pause()
        client.stdin.write(b"during\n")
        fresh.resume()
        assert client.communicate(b"after\n")[0] == b"during\nafter\n"
        assert client.returncode == 0


def test_variables_come_from_flags_and_files(hutch, tmp_path):
    file = tmp_path / ".env"
    file.write_bytes(b'# comment\r\nA=file\r\n\r\nB="two words"\r\n')
    script = ("sh", "-c", 'echo "$A|$B|$C"')
    output = hutch.ok(
        "run", *TINY, "-e", "A=flag", "--env-file", file, "-e", "C=x=y", "--", *script
    )
    assert output == "flag|two words|x=y"


def test_exec_takes_a_user_and_a_directory(hutch, box):
    output = hutch.ok(
        "exec", "--user", "root", "-w", "/etc", box.id, "--", "sh", "-c", "id -u; pwd"
    )
    assert output == "0\n/etc"


def test_a_detached_command_is_listed_followed_and_killed(hutch, box):
    script = "echo out; echo err >&2; exec sleep 1000"
    pid = hutch.ok("exec", "--detach", box.id, "--", "sh", "-c", script)
    assert int(pid) in [entry["pid"] for entry in hutch.json("ps", "--json", box.id)]
    with hutch.spawn("logs", "-f", box.id, pid) as follower:
        assert (follower.stdout.readline(), follower.stderr.readline()) == (b"out\n", b"err\n")
        assert hutch.ok("logs", box.id, pid) == "out"
        hutch.ok("kill", box.id, pid)
        assert follower.wait() == 0
    (row,) = [line for line in hutch.ok("ps", box.id).splitlines() if line.split()[0] == pid]
    assert "signal 15" in row


def test_a_commands_text_cannot_steer_the_terminal_that_lists_it(hutch, box):
    box.exec(["true", "\x1b[2Jcleared\nforged row"])
    listing = hutch.ok("ps", box.id)
    assert "\x1b" not in listing
    assert "\nforged row" not in listing
