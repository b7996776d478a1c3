"""What a script in an isolate prints, when it ends, and with what status."""

import struct
import time

import pytest

from harness import isolate, wasm
from harness.api import refused


@pytest.fixture(scope="module")
def box(isolate_daemon):
    """Scripts that need no isolate of their own share this one, and so show that they can."""
    sandbox = isolate.create(isolate_daemon.api, env={"SHARED": "yes"})
    yield sandbox
    sandbox.remove()


@pytest.fixture
def run(box):
    return lambda program, *args, **options: isolate.run_in(box, program, *args, **options)


def test_the_console_prints_as_nodes_does(run):
    outcome = run("""
        console.log("%s is %d", "a", 1, {b: [2]}); console.error("bad"); console.warn("odd");
        process.stdout.write("no newline"); process.stdout.write(Buffer.from("é\\n"));
        require("fs").writeSync(2, "direct\\n");
        console.group("group"); console.count(); console.log("inner"); console.groupEnd();
    """)
    assert outcome.stdout == "a is 1 { b: [ 2 ] }\nno newlineé\ngroup\n  default: 1\n  inner\n"
    assert outcome.stderr == "bad\nodd\ndirect\n"


def test_output_is_passed_on_as_it_was_written(run):
    code = """const fs = require("fs"); console.log("\\x01ab");
              fs.writeSync(1, "c"); fs.writeFileSync("/dev/stdout", "d")"""
    assert run(code).stdout == "\x01ab\ncd"


def test_a_slash_after_an_object_divides(run):
    assert run("console.log(1, {valueOf: () => 4} / 2); console.log(6 / 2)").text == "1 2\n3"


def test_a_long_line_arrives_whole(run):
    assert run('console.log("a" + "😀\\0".repeat(100000))').stdout == "a" + "😀\0" * 100000 + "\n"


def test_a_script_has_its_arguments_and_variables(run):
    code = "console.log(process.argv.slice(1).join(), process.env.SHARED, process.env.OWN, env.OWN)"
    assert run(code, "a b", "-c", env={"OWN": "1"}).text == "/main.js,a b,-c yes 1 1"
    assert run(code).text == "/main.js yes undefined undefined"


@pytest.mark.parametrize(
    ("code", "printed", "status"),
    [
        ("setTimeout(() => setTimeout(console.log, 5, 'late'), 5)", "late", 0),
        ("await scheduler.wait(1); console.log(crypto.randomUUID().length)", "36", 0),
        ("setInterval(() => console.log('no'), 1e6).unref(); AbortSignal.timeout(1e6)", "", 0),
        ("const t = setTimeout(() => console.log('no'), 1e6); clearTimeout(+t)", "", 0),
        ("setTimeout(() => console.log('yes'), 1).unref().ref()", "yes", 0),
        (
            "const held = setTimeout(() => {}, 1e6), signal = AbortSignal.timeout(1);"
            "signal.onabort = () => { console.log(signal.reason.name); clearTimeout(held) }",
            "TimeoutError",
            0,
        ),
        ("try { process.exit(3) } finally { console.log('no') }", "", 3),
        (
            "import {exit} from 'node:process'; setTimeout(exit, 1, 4); setInterval(() => {}, 9)",
            "",
            4,
        ),
        ("process.exitCode = 5; process.on('exit', (code) => console.log(code))", "5", 5),
        ("await new Promise(() => {})", "", 13),
        ("process.on('uncaughtException', (e) => console.log(e)); throw 'caught'", "caught", 0),
        ("process.on('unhandledRejection', (e) => console.log(e)); Promise.reject(1)", "1", 0),
        ("const p = Promise.reject(1); await 0; p.catch(() => console.log('late'))", "late", 0),
        (
            "addEventListener('unhandledrejection', (e) => e.preventDefault()); Promise.reject()",
            "",
            0,
        ),
        ("setInterval(function () { clearInterval(this) }, 1)", "", 0),
        ("console.log(new Function('return 6 * 7')())", "42", 0),
    ],
)
def test_a_script_ends_when_and_as_it_would_in_node(run, code, printed, status):
    outcome = run(code)
    assert (outcome.stdout.strip(), outcome.exit) == (printed, {"code": status}), outcome


@pytest.mark.parametrize(
    "program",
    [
        {"a.mjs": "console.log(join('a', 'b'))\nimport {join} from 'path'\nexport const x = 1"},
        {"a.js": "\ufeff#!/usr/bin/env node\r\nimport p from 'path'\r\nconsole.log(p.join('a/b'))"},
        {"a.cjs": "sloppy = require('path'); if (require.main === module) console.log('a/b')"},
        {"a.js": "const require = 'a', __dirname = 'b'; console.log(`${require}/${__dirname}`)"},
        {"a.js": "console.log((await import('node:path')).join(import.meta.filename[1], 'b'))"},
        {"a.ts": "import {b} from './b.cjs'; console.log(`a/${b as string}`)",
         "b.cjs": "exports.b = require('node:path').basename('/b')"},
    ],
)  # fmt: skip
def test_modules_and_commonjs_both_run(run, program):
    assert run(program).text == "a/b"


@pytest.mark.parametrize(
    ("program", "report"),
    [
        ("\nfunction f() { null.x }\nf()", "at f (main.js:2:21)\n    at main.js:3:1"),
        ("import 'os'; setTimeout(() => { throw new Error('late') })", "late\n    at main.js:1:39"),
        ("setImmediate(() => {\n  throw new Error('soon') })", "soon\n    at main.js:2:9"),
        ("\n\nPromise.reject(new Error('nobody'))", "nobody\n    at main.js:3:16"),
        ("queueMicrotask(() => { throw 'text' })", "Uncaught 'text'"),
        ("let a = 1\nlet b c", "Unexpected identifier 'c'\n    at main.js:2:7"),
        ("if (1) {\n  f()\n", "Unexpected end of input\n    at main.js:2:6"),
        ("f()\n})", "Unexpected token '}'\n    at main.js:2:1"),
        ("\nimport {nope} from 'os'", "an export named 'nope'\n    at async main.js:2:1"),
        (
            {"a.ts": "import {f} from './lib/b'\ninterface A {}\n\nf()",
             "lib/b.ts": "type B = 1\nexport function f(): B {\n  throw new Error('deep')\n}"},
            "deep\n    at f (lib/b.ts:3:9)\n    at a.ts:4:1",
        ),
    ],
)  # fmt: skip
def test_an_uncaught_error_names_the_users_lines_and_nothing_else(run, program, report):
    outcome = run(program)
    assert outcome.exit == {"code": 1}
    assert outcome.stderr.startswith("Uncaught ")
    assert outcome.stderr.endswith(report + "\n")


def test_a_script_outlasts_collections_of_garbage(run):
    code = "for (let i = 0; i < 400; i++) await scheduler.wait(new Uint8Array(1 << 20).fill(0)[0])"
    assert run(code).exit == {"code": 0}


def test_nothing_runs_after_an_uncaught_error(run):
    assert (
        run("setTimeout(() => console.log('no'), 1); setInterval(() => {}, 9); throw 1").stdout
        == ""
    )


@pytest.mark.parametrize(
    "program",
    [
        "export default {fetch: (request) => new Response(new URL(request.url).pathname)}",
        "addEventListener('fetch', (event) => event.respondWith(new Response('/page')))",
    ],
)
def test_a_script_that_is_a_handler_answers_one_request(run, program):
    outcome = run(program, "/page")
    assert outcome.text == "/page"
    assert "hutch worker deploy" in outcome.stderr


def test_a_wasi_command_has_arguments_variables_clocks_and_output(isolates, tmp_path):
    def write(fd, vectors_at):
        return wasm.call("fd_write", fd, vectors_at, 1, 0)

    sleep = struct.pack("<QQQQQQ", 7, 0, 1, 1_000_000, 0, 0)
    module = wasm.command(
        wasm.call("args_get", 100, 1000),
        wasm.call("environ_get", 100, 1009),
        wasm.call("clock_time_get", 0, 0, 2000),
        wasm.call("random_get", 2008, 16),
        wasm.call("poll_oneoff", 200, 2024, 1, 0),
        write(2, 8),
        write(1, 16),
        wasm.call("proc_exit", 7),
        write(1, 8),
        data={8: struct.pack("<IIII", 1000, 20, 2000, 32), 200: sleep},
    )
    file = isolate.write_files(tmp_path, {"a.wasm": module})
    before = time.time()
    result = isolates.cli("run", "-t", "isolate", "-e", "SHARED=yes", file, "b")

    nanoseconds, random, tag = struct.unpack("<Q16sQ", result.stdout)
    assert (result.status, result.stderr) == (7, "a.wasm\0b\0SHARED=yes\0")
    assert before - 1 < nanoseconds / 1e9 < time.time() + 1
    assert (random != bytes(16), tag) == (True, 7)


def test_a_wasm_modules_main_gets_numbers_and_its_result_is_printed(run):
    module = isolate.ADD_WASM.replace(b"\7\7\1\3add", b"\7\x08\1\4main")
    assert run({"a.wasm": module}, "2", "3").text == "5"
    assert "neither _start nor main" in run({"a.wasm": isolate.ADD_WASM}).stderr


def test_javascript_imports_a_large_wasm_module_and_compiles_its_own(isolates, tmp_path):
    code = f"""
        import large from "./large.wasm";
        const bytes = new Uint8Array({list(isolate.ADD_WASM)});
        const {{add}} = (await WebAssembly.instantiate(bytes)).instance.exports;
        console.log((await WebAssembly.instantiate(large)).exports.add(add(1, 2), 4));
    """
    program = {"main.js": code, "large.wasm": isolate.ADD_WASM + wasm.padding(24 << 20)}
    assert isolates.cli.ok("run", "-t", "isolate", isolate.write_files(tmp_path, program)) == "7"


def test_a_script_that_waits_past_its_time_out_leaves_the_isolate_usable(run):
    outcome = run("console.log('before'); setInterval(() => {}, 1)", timeout_ms=200)
    assert (outcome.stdout, outcome.exit) == ("before\n", {"signal": 9, "cause": "timeout"})
    assert run("console.log('next')").text == "next"


def test_what_was_printed_before_a_memory_bomb_arrives(isolates):
    code = "console.log('before'); for (const all = [];;) all.push(new Uint8Array(1e7).fill(1))"
    outcome = isolate.run(isolates.api, code)
    assert (outcome.stdout, outcome.exit) == ("before\n", {"signal": 9, "cause": "out_of_memory"})


def test_an_endless_loop_ends_its_isolate_for_its_cpu_time(isolates):
    sandbox = isolate.create(isolates.api, cpu_time_ms=200)
    with refused(410, "sandbox_expired"):
        isolate.run_in(sandbox, "for (;;);")
    assert sandbox.describe()["reason"] == "cpu-time"
