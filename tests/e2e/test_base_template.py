"""The default template, used as the README shows."""

import pytest


def test_python_runs_in_a_fresh_sandbox(hutch):
    assert hutch.ok("run", "--", "python3", "-c", "print(6*7)") == "42"


def test_a_source_file_gets_its_arguments_and_piped_input(hutch, tmp_path):
    script = tmp_path / "analyse.py"
    script.write_text("import sys\nprint(sys.argv[1:], sum(int(line) for line in sys.stdin))")
    assert hutch.ok("run", script, "-v", "two words", stdin=b"40\n2\n") == "['-v', 'two words'] 42"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("answer.js", "console.log(6 * 7)"),
        ("answer.sh", "echo $((6 * 7))"),
        ("answer.c", '#include <stdio.h>\nint main(void) { printf("%d", 6 * 7); }'),
        ("answer.cpp", '#include <cstdio>\nint main() { std::printf("%d", *new int{42}); }'),
    ],
    ids=["js", "sh", "c", "cpp"],
)
def test_a_source_file_is_run_by_its_extension(hutch, tmp_path, name, source):
    (tmp_path / name).write_text(source)
    assert hutch.ok("run", tmp_path / name) == "42"


def test_a_project_is_copied_in_and_built(hutch, base_box, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/Makefile").write_text("test:\n\t@echo passed > result; cat result\n")
    hutch.ok("cp", "./project", f"{base_box.id}:project", cwd=tmp_path)
    assert hutch.ok("exec", base_box.id, "--", "make", "-sC", "project", "test") == "passed"


def test_the_user_has_sudo_the_usual_tools_and_a_utf8_locale(base_box):
    sudo = base_box.exec("sudo id -u")
    assert (sudo["stdout"], sudo["stderr"]) == ("0\n", "")
    assert len(base_box.run("which git curl npm pip g++").split()) == 5
    assert base_box.run("locale charmap") == "UTF-8"
    base_box.run("python3 -m venv --without-pip env && env/bin/python -c 'import ensurepip'")


def test_the_kernel_has_what_containers_need(box):
    script = """
        unshare --net --mount --pid --ipc --uts --fork sh -ec '
            ip link add bridge0 type bridge; ip link add type veth
            mount -t tmpfs none /mnt; cd /mnt; mkdir lower upper work merged cgroup
            mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged
            mount -t cgroup2 none cgroup; cat cgroup/cgroup.controllers'
    """
    assert {"cpu", "memory", "pids"} <= set(box.run(script, user="root").split())
