"""Running commands through the API."""

import random
import signal

from guest import MB

from harness import refused, wait_until


def test_a_command_gives_its_outputs_apart_and_its_exit_code(box):
    result = box.exec("echo out; echo err >&2; exit 3")
    assert (result["stdout"], result["stderr"], result["exit"]) == ("out\n", "err\n", {"code": 3})


def test_arguments_reach_the_program_as_they_are(box):
    words = ["", "two words", "$HOME", "`id`", "a'b\"c", "line\nbreak", "*", "größe"]
    assert box.exec(["printf", "%s|", *words])["stdout"] == "|".join(words) + "|"


def test_a_command_runs_as_the_templates_user_in_its_home(box):
    assert box.run("id -un; pwd; echo $HOME").split() == ["user", "/home/user", "/home/user"]


def test_user_and_directory_can_be_chosen(box):
    assert box.run("id -u; pwd", user="root", cwd="/etc").split() == ["0", "/etc"]
    assert box.run("id -u; id -g", user="1234:5678", cwd="/").split() == ["1234", "5678"]


def test_a_commands_variables_are_laid_over_the_sandboxs(daemon):
    sandbox = daemon.create(env={"A": "sandbox", "B": "sandbox"})
    assert sandbox.run("echo $A $B $LANG", env={"B": "command"}) == "sandbox command C.UTF-8"


def test_a_command_that_cannot_start_is_refused_with_the_cause(box):
    with refused(422, "command_not_found", "no-such-program"):
        box.exec(["no-such-program"])
    with refused(422, "not_runnable", "/etc/passwd"):
        box.exec(["/etc/passwd"])
    with refused(400, "invalid", "mallory"):
        box.exec(["true"], user="mallory")
    with refused(400, "invalid", "/no/such/directory"):
        box.exec(["true"], cwd="/no/such/directory")


def test_a_command_killed_by_a_signal_reports_it(box):
    assert box.exec("kill -SEGV $$")["exit"] == {"signal": signal.SIGSEGV}


def test_standard_input_is_empty_unless_asked_for(box):
    assert box.run(["wc", "-c"]) == "0"


def test_input_reaches_a_background_command_until_it_is_closed(box):
    data = random.Random(1).randbytes(MB)
    pid = box.start(["cat"], stdin=True)
    box.send(pid, data[:1000])
    box.send(pid, data[1000:], close=True)
    stream = box.output(pid, follow=True)
    assert stream.finish() == {"exit": {"code": 0}}
    assert stream.stdout == data
    with refused(409, "conflict"):
        box.send(pid, b"more")


def test_a_background_command_is_listed_with_its_exit_once_it_ends(box):
    pid = box.start(["sleep", "1000"], tag="nap", cwd="/tmp")
    entry = box.processes()[pid]
    assert (entry["argv"], entry["tag"], entry["cwd"]) == (["sleep", "1000"], "nap", "/tmp")
    assert "exit" not in entry
    box.signal(pid, signal.SIGTERM)
    ended = wait_until(lambda: box.processes()[pid].get("exit"), "the command has ended")
    assert ended == {"signal": signal.SIGTERM}


def test_a_command_can_catch_a_signal(box):
    stream = box.stream("trap 'echo caught; exit 7' USR1; echo ready; sleep 1000 & wait")
    stream.read_until(b"ready")
    box.signal(stream.pid, signal.SIGUSR1)
    assert stream.finish() == {"exit": {"code": 7}}
    assert stream.stdout == b"ready\ncaught\n"


def test_output_can_be_read_again_from_any_offset(box):
    pid = box.exec("printf 0123456789")["pid"]
    stream = box.output(pid, offset=4)
    assert stream.finish() == {"exit": {"code": 0}}
    assert (stream.events[0], stream.stdout) == ({"pid": pid, "offset": 4}, b"456789")


def test_output_without_follow_says_that_the_command_goes_on(box):
    with box.stream("echo first; sleep 1000") as stream:
        stream.read_until(b"first")
    again = box.output(stream.pid)
    assert again.finish() == {"running": True}
    assert again.stdout == b"first\n"


def test_output_that_is_no_longer_kept_is_reported_as_a_gap(box):
    pid = box.start(f"head -c {5 * MB} /dev/zero")
    wait_until(lambda: "exit" in box.processes()[pid], "the command has ended")
    stream = box.output(pid)
    stream.finish()
    assert len(stream.stdout) == 2 * MB
    assert {"gap": 3 * MB} in stream.events


def test_exec_says_when_it_has_left_output_out(box):
    result = box.exec(f"yes | head -c {17 * MB}")
    assert result["truncated"] is True
    assert result["exit"] == {"code": 0}
    assert len(result["stdout"]) == 16 * MB


def test_an_unknown_process_is_not_found(box):
    with refused(404, "not_found", "99999"):
        box.output(99999)
    with refused(404, "not_found", "99999"):
        box.signal(99999, signal.SIGTERM)


def test_a_command_outlives_its_caller_by_default(box):
    with box.stream("read -r word; echo $word", stdin=True) as stream:
        pid = stream.pid
    box.send(pid, b"alive\n")
    again = box.output(pid, follow=True)
    assert again.finish() == {"exit": {"code": 0}}
    assert again.stdout == b"alive\n"


def test_a_command_can_be_killed_when_its_caller_goes_away(box):
    with box.stream(["sleep", "1000"], on_disconnect="kill") as stream:
        pid = stream.pid
    ended = wait_until(lambda: box.processes()[pid].get("exit"), "the command has ended")
    assert ended == {"signal": signal.SIGKILL}


def test_a_sandbox_can_be_removed_when_its_caller_goes_away(fresh):
    with fresh.stream(["sleep", "1000"], on_disconnect="remove"):
        assert fresh.state == "running"
    assert fresh.wait_for("ended")["reason"] == "removed"


def test_concurrent_commands_keep_their_outputs_apart(box):
    streams = [box.stream(f"seq {n} {n + 2000}") for n in range(40)]
    for n, stream in reversed(list(enumerate(streams))):
        assert stream.finish() == {"exit": {"code": 0}}
        assert stream.stdout.split() == [b"%d" % i for i in range(n, n + 2001)]
