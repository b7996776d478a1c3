"""Cells of code in an isolate."""

import pytest

from harness import isolate
from harness.api import refused
from harness.cell import Cell, cell_events


@pytest.fixture(scope="module")
def box(isolate_daemon):
    sandbox = isolate.create(isolate_daemon.api, env={"SHARED": "yes"})
    yield sandbox
    sandbox.remove()


@pytest.fixture
def run(box):
    """In the default context, which starts empty."""
    box.api.post(f"{box.route}/contexts/javascript/restart")
    return lambda code, **options: Cell.run(box, code, **options)


def test_a_cell_has_the_events_of_a_machines(run):
    assert run("console.log('out'); console.error('err'); ({a: [1]})").events == [
        {"type": "stdout", "text": "out\n"},
        {"type": "stderr", "text": "err\n"},
        {"type": "result", "main": True, "text": "{ a: [ 1 ] }", "json": {"a": [1]}},
        {"type": "done", "outcome": "ok", "execution_count": 1},
    ]
    assert run("const a = 1").events == [{"type": "done", "outcome": "ok", "execution_count": 2}]


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["const a = 1, {b, c: [d = 3]} = {b: 2, c: []}", "[a, b, d]"], "[ 1, 2, 3 ]"),
        (["const a = 1", "let a = 2", "class a {}", "const a = 4", "a += 1"], "5"),
        (["let a = 1", "let a\n[a].length", "a"], "undefined"),
        (["const a = f(); function f() { return 1 }", "a + f()"], "2"),
        (
            ["function f() { return 1 }; const g = () => f()", "function f() { return 2 }", "g()"],
            "2",
        ),
        (["for (var i = 0; i < 3; i++) try { var j = i } finally {}", "[i, j]"], "[ 3, 2 ]"),
        (["{ let a = 1 }; (() => { var b })()", "typeof a + typeof b"], "'undefinedundefined'"),
        (["const a = await Promise.resolve(1)", "Promise.resolve(a + 1)"], "2"),
        (["import os, {EOL as eol} from 'os'", "os.EOL === eol"], "true"),
        (["const crypto = require('crypto'), process = 1", "crypto.getHashes.name"], "'getHashes'"),
        (["export const a = (await import('node:path')).sep", "a"], "'/'"),
        (["const a = new Response('kept').body", "new Response(a).text()"], "'kept'"),
        (["const a = scheduler.wait(20).then(() => 'later')", "a"], "'later'"),
        (["const a = `${'}'}/`.split(/[/}]/) // }", "a.length / 1 / 1"], "3"),
    ],
)
def test_what_a_cell_declares_is_there_for_the_next(run, cells, value):
    *earlier, last = cells
    assert [run(code).outcome for code in earlier] == ["ok"] * len(earlier)
    assert (run(last).text or "undefined") == value


def test_typescript_has_its_own_context_and_lines(run):
    run("const onlyHere = 1")
    run("import os from 'os'; enum E {A = 2}\nconst n: number = E.A", language="ts")
    assert (
        run("[n, typeof os, typeof onlyHere].join()", language="ts").text == "'2,object,undefined'"
    )
    thrown = run("interface I {\n}\n\nthrow new Error('x')", language="TypeScript")
    assert thrown.exception["traceback"] == "Error: x\n    at cell-3:4:7"
    assert run("let a: = 1", language="ts").exception["name"] == "SyntaxError"


@pytest.mark.parametrize(
    ("code", "name", "traceback"),
    [
        ("function f() { null.x }\nf()", "TypeError", "at f (cell-1:1:21)\n    at cell-1:2:1"),
        ("1\nconst a b", "SyntaxError", "at cell-1:2:9"),
        ("throw 'text'", "Error", ""),
    ],
)
def test_an_exception_names_the_cells_lines(run, code, name, traceback):
    cell = run(code)
    assert (cell.outcome, cell.exception["name"]) == ("exception", name)
    assert cell.exception["traceback"].endswith(traceback)


def test_an_error_in_a_timer_is_printed_and_the_cell_goes_on(run):
    cell = run("setTimeout(() => { throw new Error('timer') }); await scheduler.wait(20); 1")
    assert cell.text == "1"
    assert cell.output("stderr").startswith("Uncaught Error: timer\n    at cell-1:1:")


def test_a_cells_own_variables_last_for_that_cell(run):
    code = "[process.env.SHARED, env.SHARED, process.env.OWN].join()"
    assert run(code, env={"SHARED": "no", "OWN": "1"}).text == "'no,no,1'"
    assert run(code).text == "'yes,yes,'"


def test_a_cell_that_waits_past_its_time_out_is_interrupted_and_keeps_its_variables(run):
    cell = run("var n = 1; for (;;) { await scheduler.wait(1); n++ }", timeout_ms=100)
    assert (cell.outcome, cell.exception["name"]) == ("timeout", "Interrupted")
    assert run("const then = n; await scheduler.wait(20); n === then").text == "true"


def test_a_cell_waits_for_the_one_before_which_ends_when_its_client_goes(box, run):
    with cell_events(box, "const a = 1; console.log('in'); await new Promise(() => {})") as events:
        next(events)
        assert run("2", timeout_ms=50).events == [{"type": "done", "outcome": "timeout"}]
    assert run("a").text == "1"


def test_a_large_cell_runs_after_one_that_was_left_printing(box, run):
    with cell_events(box, "var i = 0; for (; i < 50; i++) console.log('x'.repeat(1e5))") as events:
        next(events)
    assert run("i // " + "x" * 900_000).text == "50"


def test_a_cell_that_never_waits_ends_its_isolate_at_its_time_out(isolates):
    sandbox = isolate.create(isolates.api)
    cell = Cell.run(sandbox, "console.log('before'); for (;;);", timeout_ms=100)
    assert (cell.output(), cell.outcome) == ("before\n", "timeout")
    assert cell.exception["name"] == "InterpreterDied"
    sandbox.wait_for("ended")


def test_process_exit_ends_the_context_and_not_the_isolate(run):
    assert run("const a = 1; process.exit(2)").outcome == "died"
    assert run("await scheduler.wait(1); typeof a").text == "'undefined'"


def test_contexts_have_their_own_variables(box, run):
    contexts = f"{box.route}/contexts"
    other = box.api.post(contexts, {"language": "ts"})
    run("const a = 1, fetch = 1; implicit = 1")
    assert other in box.api.get(contexts)
    seen = run("const a: number = 2; [typeof fetch, typeof implicit].join()", context=other["id"])
    assert seen.text == "'function,undefined'"
    assert run("a + fetch + implicit").text == "3"

    with cell_events(
        box, "console.log(a); await new Promise(() => {})", context=other["id"]
    ) as events:
        assert next(events)["text"] == "2\n"
        box.api.delete(f"{contexts}/{other['id']}")
        assert Cell(list(events)).outcome == "died"
    with refused(404, "not_found", other["id"]):
        run("1", context=other["id"])


def test_a_variable_with_a_built_in_name_leaves_nodes_modules_working(run):
    run("""const crypto = require("crypto"), URL = "u"; let performance = 0;
           async function count() { performance++ }""")
    cell = run("""require("fs").writeFileSync("a", ""); count();
                  [crypto.randomUUID().length, crypto.randomBytes(2).length, URL, performance]""")
    assert cell.text == "[ 36, 2, 'u', 1 ]"
    assert "cell-3:2:3" in run("URL\n+ ;").exception["traceback"]
    run("function URL() { return 1 }")
    assert run("URL()").text == "1"


def test_a_context_starts_in_its_directory_which_must_be_in_tmp(box, run):
    contexts = f"{box.route}/contexts"
    context = box.api.post(contexts, {"cwd": "a/b"})
    assert context["cwd"] == "/tmp/a/b"
    code = "require('fs').writeFileSync('c', ''); require('fs').readdirSync('/tmp/a/b')"
    assert run(code, context=context["id"]).text == "[ 'c' ]"
    assert run("process.cwd()").text == "'/tmp'"
    with refused(400, "invalid", "use a machine"):
        box.api.post(contexts, {"cwd": "/tmp/../home/user"})


def test_other_languages_are_refused_with_a_pointer_to_machines(run):
    with refused(501, "unsupported", "use a machine"):
        run("1", language="python")


def test_the_client_prints_a_cells_value(isolate_daemon, box):
    assert isolate_daemon.cli("code", box.id, "6 * 7").text == "42"


def test_variables_outlast_a_daemon_that_is_killed_during_a_cell(sole_daemon):
    sandbox = isolate.create(sole_daemon.api)
    with cell_events(
        sandbox, "const a = 1; for (;;) console.log(await scheduler.wait(1))"
    ) as events:
        next(events)
        sole_daemon.kill()
    sole_daemon.start()
    assert Cell.run(sandbox, "a + 1").events == [
        {"type": "result", "main": True, "text": "2"},
        {"type": "done", "outcome": "ok", "execution_count": 2},
    ]
