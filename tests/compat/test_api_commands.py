"""Commands, terminals and the git helpers, through the synchronous Python client."""

import pytest
from e2b import CommandExitException, NotFoundException, PtySize, TimeoutException


def test_a_command_runs_as_user_at_home_with_the_sandboxs_variables(box):
    result = box.commands.run('echo "$(whoami) $PWD $COLOUR"; echo aside >&2')

    assert (result.stdout, result.stderr) == ("user /home/user teal\n", "aside\n")
    assert result.exit_code == 0


def test_a_command_can_have_its_own_user_directory_and_variables(box):
    result = box.commands.run(
        'echo "$(whoami) $PWD $COLOUR"', user="root", cwd="/etc", envs={"COLOUR": "écru"}
    )

    assert result.stdout == "root /etc écru\n"


def test_a_failure_carries_the_status_and_the_output(box):
    with pytest.raises(CommandExitException) as failure:
        box.commands.run("echo sorry >&2; exit 3")

    assert (failure.value.exit_code, failure.value.stderr) == (3, "sorry\n")


def test_output_arrives_while_the_command_runs(box):
    command = box.commands.run("echo name?; read; echo hello $REPLY", background=True, stdin=True)

    def answer(text):
        if "?" in text:
            command.send_stdin("Ada\n")

    assert command.wait(on_stdout=answer).stdout == "name?\nhello Ada\n"


def test_long_output_keeps_its_order_and_its_characters(box):
    result = box.commands.run("seq -f '%g €' 50000")

    assert result.stdout == "".join(f"{n} €\n" for n in range(1, 50001))


def test_input_is_sent_streamed_and_closed(box):
    command = box.commands.run("cat", background=True, stdin=True)

    command.send_stdin("one ")
    box.commands.stream_input(command.pid, ["two ", b"three"])
    command.close_stdin()
    assert command.wait().stdout == "one two three"


def test_input_is_empty_unless_asked_for(box):
    assert box.commands.run("wc -c").stdout == "0\n"


def test_a_background_command_is_listed_and_outlives_its_client(box):
    command = box.commands.run("head -n 1", background=True, stdin=True, cwd="/tmp")
    command.disconnect()

    (entry,) = [each for each in box.commands.list() if each.pid == command.pid]
    assert (entry.args[-1], entry.cwd) == ("head -n 1", "/tmp")
    again = box.commands.connect(command.pid)
    again.send_stdin("back\n")
    assert again.wait().stdout == "back\n"


def test_a_killed_command_fails_and_leaves_the_list(box):
    command = box.commands.run("sleep 1000", background=True)

    assert command.kill()
    with pytest.raises(CommandExitException) as failure:
        command.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")
    assert command.pid not in [each.pid for each in box.commands.list()]
    assert not command.kill()


def test_a_process_that_never_was_is_not_found(box):
    with pytest.raises(NotFoundException):
        box.commands.connect(999_999)


def test_a_command_that_outlasts_its_time_out_is_a_time_out(box):
    with pytest.raises(TimeoutException):
        box.commands.run("sleep 1000", timeout=1)


def test_a_terminal_has_a_size_and_takes_keys(box):
    terminal = box.pty.create(PtySize(rows=30, cols=100))
    screen = bytearray()
    box.pty.send_stdin(terminal.pid, b"stty size\n")
    for _, _, output in terminal:
        screen += output
        if b"30 100" in screen:
            break
    terminal.disconnect()

    terminal = box.pty.connect(terminal.pid)
    box.pty.resize(terminal.pid, PtySize(rows=40, cols=120))
    box.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    assert terminal.wait(on_pty=screen.extend).exit_code == 0
    assert b"40 120" in screen


def test_the_git_helpers_commit_and_clone(box, folder):
    origin, copy = f"{folder}/origin", f"{folder}/copy"
    box.git.init(origin, initial_branch="trunk")
    box.files.write(f"{origin}/README", "first")
    assert [each.name for each in box.git.status(origin).file_status] == ["README"]

    box.git.add(origin)
    box.git.commit(origin, "Begin", author_name="Tests", author_email="tests@localhost")
    box.git.clone(origin, copy)
    assert box.git.branches(copy).current_branch == "trunk"
    assert box.files.read(f"{copy}/README") == "first"
