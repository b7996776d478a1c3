"""Isolates through the PyPI package `e2b-code-interpreter`."""

import pytest
from e2b import SandboxException
from e2b_code_interpreter import Sandbox

from harness.worker import Worker


def listed():
    return {each.sandbox_id for each in Sandbox.list().next_items()}


def test_an_isolate_runs_cells_until_it_is_killed():
    isolate = Sandbox.create("isolate", envs={"COLOUR": "teal"}, metadata={"kind": "small"})
    first = isolate.run_code("let total = 40; console.log(process.env.COLOUR)")
    assert first.logs.stdout == ["teal\n"]
    assert isolate.run_code("total + 2").text == "42"
    assert isolate.run_code("7 as number", language="ts").text == "7"
    error = isolate.run_code("null.missing").error
    assert error.name == "TypeError" and "missing" in error.value

    other = isolate.create_code_context()
    assert isolate.run_code("typeof total", context=other).text == "undefined"

    info = Sandbox.connect(isolate.sandbox_id).get_info()
    assert (info.template_id, info.memory_mb, info.metadata) == ("isolate", 128, {"kind": "small"})
    isolate.set_timeout(600)
    assert isolate.is_running() and isolate.sandbox_id in listed()
    assert isolate.kill()
    assert not isolate.is_running() and isolate.sandbox_id not in listed()


def test_a_worker_s_isolates_are_not_listed(remote):
    before, worker = listed(), Worker(remote, "unlisted")
    assert worker.deploy("export default { fetch: () => new Response() }").fetch()[0] == 200
    assert worker.isolates() and listed() == before
    remote.delete(worker.route)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda isolate: isolate.commands.run("true"),
        lambda isolate: isolate.files.read("a"),
        lambda isolate: isolate.files.write("a", "text"),
        lambda isolate: isolate.files.list("."),
        lambda isolate: isolate.pause(),
        lambda isolate: isolate.create_snapshot(),
        lambda isolate: isolate.run_code("print(1)", language="python"),
    ],
)
def test_what_an_isolate_cannot_do_is_refused_with_a_pointer_to_machines(attempt):
    with Sandbox.create("isolate") as isolate:
        with pytest.raises(SandboxException, match="machine"):
            attempt(isolate)
        assert isolate.run_code("1 + 1").text == "2"
