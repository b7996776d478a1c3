"""Commands on a pty, through the API and through `hutch shell`."""

import os
import signal
import termios

from guest import wait_for_processes

from harness import wait_until
from harness.terminal import on_terminal

PROMPT = "$ "


def test_a_pty_has_the_size_asked_for_and_can_be_resized(box):
    script = "stty size; echo $TERM >&2; read -r go; stty size"
    stream = box.stream(script, pty={"rows": 30, "cols": 100})
    stream.read_until(b"30 100\r\nxterm")
    box.api.post(f"{box.route}/processes/{stream.pid}/resize", {"rows": 50, "cols": 132})
    box.send(stream.pid, b"\n")
    assert stream.finish() == {"exit": {"code": 0}}
    assert stream.stdout.endswith(b"50 132\r\n")
    assert stream.stderr == b""


def test_closing_a_ptys_input_ends_the_file(box):
    stream = box.stream(["wc", "-l"], pty={"rows": 24, "cols": 80})
    box.send(stream.pid, b"one\ntwo\n", close=True)
    assert stream.finish() == {"exit": {"code": 0}}
    assert stream.stdout.split()[-1] == b"2"


def test_a_shell_gives_its_exit_status_and_restores_the_terminal(hutch, box):
    with on_terminal(hutch, "shell", box.id) as terminal:
        terminal.expect(PROMPT)
        assert not termios.tcgetattr(terminal.master)[3] & termios.ICANON
        terminal.type("tty; exit 7\r")
        terminal.expect("/dev/pts/")
        assert terminal.wait() == 7
        assert termios.tcgetattr(terminal.master)[3] & termios.ICANON


def test_a_shell_follows_the_size_of_the_window(hutch, box):
    with on_terminal(hutch, "shell", box.id, rows=31, columns=101) as terminal:

        def size():
            terminal.type("echo size=$(stty size)=$((1 + 1))\r")
            return terminal.expect("=2\r\n").rpartition("size=")[2]

        terminal.expect(PROMPT)
        assert size() == "31 101"
        terminal.resize(40, 120)
        wait_until(lambda: size() == "40 120", "the pty has the new size")


def test_ctrl_c_and_ctrl_z_reach_the_job_and_spare_the_shell(hutch, box):
    with on_terminal(hutch, "shell", box.id) as terminal:
        terminal.expect(PROMPT)
        for key, status in (("\x03", "130"), ("\x1a", "148")):
            terminal.type("sh -c 'echo job$((1 + 1)); exec cat'\r")
            terminal.expect("job2")
            wait_for_processes(box, "cat", 1)
            terminal.type(key)
            terminal.expect(PROMPT)
            terminal.type("echo status=$?\r")
            terminal.expect(f"status={status}")


def test_a_shell_goes_on_after_a_pause_and_a_restart_of_the_daemon(sole_daemon):
    sandbox = sole_daemon.create()
    with on_terminal(sole_daemon.cli, "shell", sandbox.id) as terminal:
        terminal.expect(PROMPT)
        terminal.type("n=41\r")
        terminal.expect(PROMPT)
        sandbox.pause()
        sandbox.resume()
        sole_daemon.restart()
        terminal.type("echo $((n + 1))\r")
        terminal.expect("42\r\n")


def test_ctrl_c_reaches_a_command_that_has_no_pty(hutch, box):
    with on_terminal(hutch, "exec", box.id, "--", "sh", "-c", "tty; exec sleep 1000") as terminal:
        terminal.expect("not a tty")
        terminal.type("\x03")
        assert terminal.wait() == 130


def test_a_shell_runs_piped_input_as_a_script(hutch, box):
    result = hutch("shell", box.id, stdin=b"echo $((6 * 7))\nexit 3\n")
    assert (result.status, result.stdout) == (3, b"42\n")


def test_slow_work_shows_progress_on_a_terminal(hutch, fresh):
    os.kill(fresh.qemu_pid, signal.SIGSTOP)
    with on_terminal(hutch, "diff", fresh.id) as terminal:
        terminal.expect("comparing")
        os.kill(fresh.qemu_pid, signal.SIGCONT)
        assert terminal.wait() == 0
