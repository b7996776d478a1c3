"""The variables that commands, login shells and cells get, and the Python that cells run in."""

import pytest

from harness.builds import build
from harness.cell import Cell

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
VENV = {"PATH": f"/home/user/venv/bin:{SYSTEM_PATH}"}
PLACE = "echo $E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID"


@pytest.fixture(scope="module")
def venv_box(shared_daemon):
    sandbox = shared_daemon.create(template="base", env=VENV, timeout_ms=3_600_000)
    sandbox.run("python3 -m venv --without-pip venv")
    sandbox.run("cd venv/lib/python3*/site-packages && touch only_here.py")
    yield sandbox
    sandbox.remove()


@pytest.mark.parametrize(
    ("shell", "options"),
    [(["bash", "-l"], {}), (["sh", "-l"], {}), (["bash", "-il"], {"pty": {"rows": 9, "cols": 80}})],
)
def test_a_login_shell_keeps_the_sandboxs_path(venv_box, shell, options):
    assert venv_box.run([*shell, "-c", "which python"], **options) == "/home/user/venv/bin/python"


def test_a_login_shell_keeps_the_path_of_its_command_and_of_its_parent(venv_box):
    path = venv_box.run(["sh", "-lc", "echo $PATH"], env={"PATH": "/given:/usr/bin"}, user="root")
    assert path == "/given:/usr/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin:/bin"
    assert venv_box.run("PATH=/mine:$PATH sh -lc 'echo $PATH'", user="root").startswith("/mine:")


def test_any_images_profile_may_add_to_a_variable_but_not_replace_it(daemon):
    dockerfile = """FROM tiny
ENV PATH=/opt/venv/bin:/usr/bin PAGER=cat FLAGS=-a
COPY <<'END' /etc/profile
export PATH=/opt/tool:/usr/bin:/usr/games PAGER=less FLAGS="$FLAGS -b" OWN=its
unset ODD
END
"""
    build(daemon.api, "profiled", dockerfile)
    sandbox = daemon.create(template="profiled", env={"ODD": "a  '$b'\n*"})
    show = ["sh", "-lc", 'printf "%s|" "$PATH" "$PAGER" "$FLAGS" "$OWN" "$ODD"; set | grep ^hutch_']
    expected = "/opt/tool:/opt/venv/bin:/usr/bin:/usr/games|cat|-a -b|its|a  '$b'\n*|"

    assert sandbox.exec(show)["stdout"] == expected
    assert daemon.api.get(f"{sandbox.route}/changes") == []
    profile = sandbox.read("/etc/profile")
    sandbox.pause()
    sandbox.resume(cold=True)
    assert sandbox.read("/etc/profile") == profile
    assert sandbox.exec(show)["stdout"] == expected
    sandbox.remove()
    daemon.api.delete("/templates/profiled")


def test_python_cells_run_in_the_python_that_is_first_on_the_path(venv_box):
    cell = Cell.run(venv_box, "import only_here, sys; print(sys.executable)")
    assert cell.text == "/home/user/venv/bin/python3"
    assert Cell.run(venv_box, "import uv").exception["name"] == "ModuleNotFoundError"


@pytest.mark.slow
def test_a_context_that_is_older_than_its_sandbox_obeys_its_pythonpath(daemon):
    sandbox = daemon.create(template="code-interpreter", env={"PYTHONPATH": "/tmp"})
    sandbox.write("/tmp/mine.py", b"answer = 42")
    cell = Cell.run(sandbox, "import mine, sys; mine.answer, 'pandas' in sys.modules")
    assert [event["type"] for event in cell.events] == ["result", "done"]
    assert cell.text == "(42, True)"


def test_commands_and_cells_have_e2bs_variables_also_in_a_fork(daemon):
    parent = daemon.create(template="code-interpreter")
    assert Cell.run(parent, f"!{PLACE}").text == f"true {parent.id} code-interpreter"

    (fork,) = parent.fork()
    place = f"true {fork.id} code-interpreter"
    assert fork.run(PLACE) == Cell.run(fork, f"!{PLACE}").text == place
    assert fork.run("cd /run/e2b; cat .E2B_SANDBOX .E2B_SANDBOX_ID") == f"true{fork.id}"
