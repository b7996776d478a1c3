"""The standard input of a program in an isolate."""

import struct
from subprocess import PIPE

import pytest

from harness import isolate, wasm
from harness.api import TIMEOUT, refused

TEXT = "é 1\r\nlast"

WHOLE = [
    "process.stdin.pipe(process.stdout)",
    "for await (const chunk of process.stdin) process.stdout.write(chunk)",
    """let s = ''; process.stdin.setEncoding('utf8');
       process.stdin.on('data', (d) => s += d).on('end', () => put(s))""",
    "put(require('fs').readFileSync(0, 'utf8'))",
    "import {readFileSync} from 'node:fs'; put(readFileSync('/dev/stdin'))",
    "const {readFileSync} = await import('fs'); put(readFileSync(process.stdin.fd))",
    "require('fs').readFile(0, {encoding: 'utf8'}, (_, text) => put(text))",
    "import {readFile} from 'fs/promises'; put(await readFile('/dev/stdin'))",
    """const b = Buffer.alloc(4);
       for (let n; n = require('fs').readSync(0, b, 1, 2);) put(b.slice(1, n + 1))""",
]
BY_LINES = [
    "require('readline').createInterface({input: process.stdin}).on('line', console.log)",
    """import * as readline from "node:readline";
       for await (const line of readline.createInterface(process.stdin)) console.log(line)""",
    """import {createInterface} from "readline/promises";
       const lines = createInterface({input: process.stdin});
       lines.on("line", (line) => setTimeout(console.log, 1, line));
       console.log(await lines.question("?"))""",
]


@pytest.fixture(scope="module")
def box(isolate_daemon):
    sandbox = isolate.create(isolate_daemon.api)
    yield sandbox
    sandbox.remove()


def run(box, code, **options):
    return isolate.run_in(box, code + "\nfunction put(x) { process.stdout.write(x) }", **options)


@pytest.mark.parametrize("code", WHOLE + BY_LINES, ids=range(len(WHOLE + BY_LINES)))
def test_each_way_to_read_gets_the_input_or_fails_without_one(box, code):
    expected = TEXT if code in WHOLE else "é 1\nlast\n"
    assert run(box, code, stdin=TEXT) == isolate.Outcome({"code": 0}, expected, "")
    without = run(box, code)
    assert (without.exit, "no standard input" in without.stderr) == ({"code": 1}, True), without


def test_an_empty_input_ends_and_a_malformed_one_is_refused(box):
    assert run(box, WHOLE[2], stdin="") == isolate.Outcome({"code": 0}, "", "")
    with refused(400, "invalid", "stdin"):
        run(box, "", stdin=True)


def test_the_client_passes_on_bytes_up_to_the_limit(isolates, tmp_path):
    file = isolate.write_files(tmp_path, {"cat.ts": WHOLE[0]})
    data = bytes(range(256)) * 2048
    assert isolates.cli("run", "-t", "isolate", file, stdin=data).stdout == data
    result = isolates.cli("run", "-t", "isolate", file, stdin=data + b"x")
    assert (result.status, "512 KB" in result.stderr) == (125, True)


def test_a_program_that_does_not_read_does_not_wait_for_an_open_pipe(isolates, tmp_path):
    file = isolate.write_files(tmp_path, {"a.js": "process.exit(3)"})
    with isolates.cli.spawn("run", "-t", "isolate", file, stdin=PIPE) as client:
        assert client.wait(TIMEOUT) == 3


def test_a_wasi_command_reads_the_input(isolates, tmp_path):
    module = wasm.command(
        wasm.call("fd_read", 0, 8, 2, 28),
        wasm.call("fd_write", 1, 24, 1, 0),
        data={8: struct.pack("<IIIIII", 100, 2, 102, 50, 100, 0)},
    )
    file = isolate.write_files(tmp_path, {"cat.wasm": module})
    assert isolates.cli.ok("run", "-t", "isolate", file, stdin=b"hello") == "hello"
