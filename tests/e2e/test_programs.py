"""Programs in isolates, from the API and `hutch run`: how they are bundled, and how they end."""

import gzip
import itertools
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import images, isolate, refused, wait_until
from harness.isolate import ADD_WASM, write_files
from harness.stream import MEDIA_TYPE, Stream

WAIT_FOR_EVER = "console.log('waiting'); setInterval(() => {}, 1000)"
MEMORY_BOMB = "for (const a = []; ; ) a.push(new Uint8Array(1e7).fill(1))"


@pytest.fixture
def api(isolates):
    return isolates.api


@pytest.fixture
def run(isolates, tmp_path):
    """Writes the files, and runs the first."""

    def run_files(files, *args, options=()):
        return isolates.cli("run", "-t", "isolate", *options, write_files(tmp_path, files), *args)

    return run_files


def package(folder, code, **manifest):
    return {f"{folder}/package.json": json.dumps(manifest), f"{folder}/index.js": code}


# Bundling


def test_each_kind_of_file_can_be_imported(run):
    main = """#!/usr/bin/env -S hutch run -t isolate
        import { typed } from "./my lib/typed.js";
        import common from "./common.cjs";
        import data from "./data.json";
        import page from "./grüße.html";
        import bytes from "./bytes.bin";
        import wasm from "./my lib/add.wasm";
        import { element } from "./view.jsx";
        const { add } = (await WebAssembly.instantiate(wasm)).exports as any;
        const words = process.argv.slice(2);
        console.log(typed, common, data.a, page, bytes[1], add(2, 3), element, ...words);
    """
    files = {
        "a=main file.TS": "\ufeff" + main.replace("\n", "\r\n"),
        "my lib/typed.ts": "enum Kind { One = 1 }; export const typed: Kind = Kind.One",
        "my lib/add.wasm": ADD_WASM,
        "common.cjs": "module.exports = require('path').basename('/a/b')"
        " + require('node:os').EOL.length",
        "data.json": '\ufeff{"a": "json"}',
        "grüße.html": "<p>é</p>",
        "bytes.bin": b"\x00\xff",
        "view.jsx": "/** @jsxRuntime classic @jsx h */"
        "const h = (tag) => tag; export const element = <b />",
    }
    result = run(files, "-x", "two words")
    assert (result.text, result.stderr) == ("1 b1 json <p>é</p> 255 5 b -x two words", "")


def test_packages_are_chosen_as_for_workers(run):
    exports = {"node": "./node.js", "workerd": {"require": "./c.cjs", "import": "./index.js"}}
    files = {
        "main.mjs": "import a from 'a'; import b from 'b'; import own from '#own';"
        "import { env } from 'cloudflare:workers'; console.log(a, b, own, typeof env)",
        "package.json": '{"imports": {"#own": {"worker": "./own.js"}}}',
        "own.js": "export default process.env.NODE_ENV",
        **package("node_modules/a", "export default 'imported'", exports=exports),
        "node_modules/a/c.cjs": "module.exports = 'required'",
        **package(
            "node_modules/b", "module.exports = require('./n')", browser={"./n.js": "./w.js"}
        ),
        "node_modules/b/n.js": "module.exports = 'for Node'",
        "node_modules/b/w.js": "module.exports = require('a')",
    }
    assert run(files, options=["-e", "NODE_ENV=mine"]).text == "imported required mine object"


def test_pnpm_s_links_and_a_monorepo_give_each_importer_its_own_version(run, tmp_path):
    store = "node_modules/.pnpm"
    files = {
        "apps/web/main.js": "import a from 'a'; import v from 'v'; import ui from 'ui';"
        "console.log(a, v, ui)",
        "apps/web/package.json": "{}",
        "pnpm-workspace.yaml": "",
        **package("packages/ui", "export default 'ui'"),
        **package(f"{store}/a@1/node_modules/a", "export { default } from 'v'"),
        **package(f"{store}/v@1/node_modules/v", "export default 1"),
        **package(f"{store}/v@2/node_modules/v", "export default 2"),
    }
    for link, target in {
        "apps/web/node_modules/a": f"{store}/a@1/node_modules/a",
        "apps/web/node_modules/v": f"{store}/v@2/node_modules/v",
        "apps/web/node_modules/ui": "packages/ui",
        f"{store}/a@1/node_modules/v": f"{store}/v@1/node_modules/v",
    }.items():
        (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / link).symlink_to(tmp_path / target)
    assert run(files).text == "1 2 ui"


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("main.js", "require('./b')"),
        ("main.cjs", "with (require('./b'));"),
        ("a.ts", "import './b'"),
    ],
)
def test_only_the_main_file_is_require_main(run, name, start):
    check = "console.log(require.main === module)"
    assert run({name: f"{start}\n{check}", "b.js": check}).text == "false\ntrue"


def test_a_package_may_ask_for_a_built_in_module_s_polyfill(run):
    assert run({"a.ts": "console.log(typeof require('process/').nextTick)"}).text == "function"


def test_jsx_needs_no_import_unless_a_tsconfig_names_a_factory(run):
    files = {
        "main.jsx": "const h = () => 'classic'; console.log(<i />)",
        "node_modules/react/jsx-runtime.js": "export const jsx = () => 'automatic'",
    }
    assert run(files).text == "automatic"
    options = {"jsx": "react", "jsxFactory": "h"}
    assert (
        run({**files, "tsconfig.json": json.dumps({"compilerOptions": options})}).text == "classic"
    )


def test_a_tsconfig_gives_paths_and_the_jsx_runtime(run):
    options = {"paths": {"@/*": ["../src/*"]}, "jsx": "react-jsx", "jsxImportSource": "tags"}
    files = {
        "src/main.tsx": "import name from '@/deep/name'; console.log(<i>{name}</i>)",
        "src/deep/name.ts": "export default 'me'",
        "tsconfig.json": '{\r\n  // shared\r\n  "extends": "./config/base",\r\n}',
        "config/base.json": json.dumps({"compilerOptions": options}),
        "node_modules/tags/jsx-runtime.js": "export const jsx = (tag, p) => `${tag}:${p.children}`",
    }
    assert run(files).text == "i:me"


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"main.js": "\nlet a = = 1"}, "main.js:2"),
        ({"main.ts": "\nlet a: = 1"}, "main.ts:2:8: Unexpected"),
        ({"main.ts": "\n\nimport 'absent'"}, 'main.ts:3:8: Could not resolve "absent"'),
        ({"main.js": "import './a b/c.js'", "a b/c.js": "\n}"}, "a b/c.js:2:1"),
        ({"main.js": "import './a/c'", "a/c.ts": "type T = 1\n\nthrow new Error()"}, "a/c.ts:3"),
        ({"main.js": "require('./a.js')", "a.js": "exports.a = 1\nnull.b"}, "a.js:2"),
    ],
)
def test_an_error_names_the_user_s_file_and_line(run, files, place):
    result = run(files)
    assert result.status == 1 and place in result.stderr and ".zip" not in result.stderr, result


@pytest.mark.parametrize(
    "path", ["/etc/passwd", "../../../../etc/passwd", "/proc/self/environ", "/usr/lib/os-release"]
)
def test_an_import_reaches_nothing_of_the_host_s(api, path):
    outcome = isolate.run(api, {"main.ts": f"import t from '{path}' with {{type: 'text'}}; t"})
    assert outcome.exit == {"code": 1} and "Could not resolve" in outcome.stderr, outcome


def test_a_small_program_cannot_make_a_huge_bundle(api):
    spellings = map("".join, itertools.product(*zip("abcdefgh", "ABCDEFGH", strict=True)))
    names = json.dumps([f"./program.zip/{name}.wasm" for name in spellings])
    with refused(413, "too_large", "bundle is larger than 64 MB"):
        isolate.run(api, {"a.js": f"console.log({names})", "abcdefgh.wasm": bytes(500_000)})

    archive = gzip.compress(images.tar(images.file("a.js", "\1" * 12_000_000)))
    with refused(413, "too_large", "bundle is larger than 64 MB"):
        api.post("/run", {"archive": api.post("/archives", archive)["digest"]})


@pytest.mark.slow
def test_a_program_that_takes_too_much_to_bundle_is_refused(api):
    digest = api.post("/archives", images.tar(images.file("a.ts", "[" * 5_000_000)))["digest"]
    with refused(413, "too_large", "bundling the program takes more than"):
        api.post("/run", {"archive": digest})
    assert isolate.run(api, {"a.ts": "console.log(1)"}).text == "1"


def test_many_programs_are_bundled_at_once_and_leave_no_file(isolates, api):
    def double(number):
        return isolate.run(api, {"main.ts": f"console.log(2 * ({number} as number))"}).text

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(double, range(6))) == ["0", "2", "4", "6", "8", "10"]
    assert not [path for path in isolates.files() if path.suffix == ".zip"]


# The API


@pytest.mark.parametrize(
    ("body", "naming"),
    [
        ({}, "one of"),
        ({"code": "1", "files": {}}, "one of"),
        ({"files": ["a.js"]}, "an object"),
        ({"files": {"a.js": "", "b.js": ""}}, "`entry`"),
        ({"files": {"a.js": ""}, "entry": "b.js"}, "no file 'b.js'"),
        ({"files": {"a.js": "", "./a.js": ""}}, "twice"),
        ({"files": {"a.js": "", "A.js": ""}}, "only in case"),
        ({"files": {"../a.js": ""}}, "relative path"),
        ({"files": {"/a.js": ""}}, "relative path"),
        ({"files": {"a.wasm": {"base64": "?"}}}, "base64"),
        ({"code": "print(1)", "entry": "a.py"}, "machine"),
        ({"code": "1", "sandbox": 7}, "an object"),
    ],
)
def test_a_malformed_program_is_refused_and_leaves_no_isolate(isolates, api, body, naming):
    before = isolates.sandboxes()
    with refused(400, "invalid", naming):
        api.post("/run", body)
    assert isolates.sandboxes() == before


def test_an_archive_is_its_uploader_s_and_holds_plain_files_within_the_limit(isolates, api):
    def run_archive(content):
        digest = api.post("/archives", content)["digest"]
        return api.post("/run", {"archive": digest, "entry": "main.js"})

    main = images.file("./main.js", "import './é.js'")
    whole = images.tar(main, images.file("./é.js", "console.log('unpacked')"))
    assert run_archive(gzip.compress(whole))["stdout"] == "unpacked\n"
    with refused(400, "invalid", "link"):
        run_archive(images.tar(main, images.symlink("é.js", "/etc/passwd")))
    with refused(400, "invalid", "relative path"):
        run_archive(images.tar(main, images.file("../a.js", "")))
    with refused(400, "invalid", "complete tar"):
        run_archive(whole[:520])
    with refused(413, "too_large", "64 MB"):
        run_archive(gzip.compress(bytes(1 << 20)) * 4096)

    digest = api.post("/archives", whole)["digest"]
    with refused(404, "not_found", "no archive"):
        isolates.tenant("stranger", isolates=1).post("/run", {"archive": digest})


def test_a_run_takes_a_create_s_options_and_is_recorded_as_a_command(isolates, api):
    options = {"env": {"A": "own"}, "metadata": {"k": "v"}, "memory_mb": 256}
    code = "console.log(process.env.A, process.env.B); console.error('e'); process.exit(3)"
    reply = api.post("/run", {"code": code, "args": ["a b"], "env": {"B": "b"}, "sandbox": options})
    assert (reply["stdout"], reply["stderr"], reply["exit"]) == ("own b\n", "e\n", {"code": 3})

    ended = isolates.sandbox(reply["sandbox"]).describe()
    assert (ended["state"], ended["metadata"], ended["memory_mb"]) == ("ended", {"k": "v"}, 256)
    events = isolates.cli.ok("events", "--sandbox", reply["sandbox"])
    assert "command.started" in events and "main.js 'a b'" in events and "code=3" in events


def test_an_isolate_that_dies_in_a_run_keeps_its_own_reason(isolates, api):
    reply = api.post("/run", {"code": MEMORY_BOMB})
    assert reply["exit"]["cause"] == "out_of_memory"
    assert "memory" in isolates.sandbox(reply["sandbox"]).describe()["detail"]


def test_a_run_does_not_take_over_a_sandbox_or_boot_a_machine(api):
    kept = isolate.create(api, name="kept")
    with refused(409, "exists", "kept"):
        isolate.run(api, "1", name="kept")
    with refused(501, "unsupported", "machine"):
        isolate.run(api, "1", template="tiny")
    assert kept.state == "running"


def test_one_isolate_of_a_tenant_s_quota_serves_run_after_run(isolates):
    with refused(429, "quota_exceeded", "not been granted"):
        isolate.run(isolates.tenant("ungranted"), {"main.ts": "1"})
    tenant = isolates.tenant("thrifty", isolates=1)
    assert [isolate.run(tenant, f"console.log({n})").text for n in range(3)] == ["0", "1", "2"]


def test_programs_run_in_an_isolate_that_stays(api):
    sandbox = isolate.create(api, env={"A": "own"})
    assert isolate.run_in(sandbox, {"a.ts": "console.log(1 as number)"}).text == "1"
    assert isolate.run_in(sandbox, {"a.ts": "let a: = 1"}).exit == {"code": 1}
    assert isolate.run_in(sandbox, WAIT_FOR_EVER, timeout_ms=50).exit["cause"] == "timeout"
    assert isolate.run_in(sandbox, "console.log(process.env.A)").text == "own"


def test_output_streams_and_the_isolate_goes_with_its_caller(isolates, api):
    with Stream(
        api.open("POST", "/run", {"code": WAIT_FOR_EVER}, {"Accept": MEDIA_TYPE})
    ) as output:
        output.read_until(b"waiting\n")
        sandbox = isolates.sandbox(output.events[0]["sandbox"])
        assert sandbox.state == "running"
    sandbox.wait_for("ended")


# hutch run


@pytest.mark.parametrize(
    ("code", "options", "status", "words"),
    [
        ("process.exitCode = 7", [], 7, ""),
        ("setTimeout(() => { throw new Error('late') })", [], 1, "late"),
        (WAIT_FOR_EVER, ["--timeout", "300ms"], 124, "time"),
        ("for (;;);", ["--cpu-time", "100ms"], 124, "CPU"),
        (MEMORY_BOMB, [], 137, "memory"),
        ("", ["--tty"], 125, "for machines"),
    ],
)
def test_the_exit_statuses_are_those_of_machines(run, code, options, status, words):
    result = run({"main.js": code}, options=options)
    assert result.status == status and words in result.stderr, result


def test_commands_and_other_languages_are_refused_with_a_pointer_to_machines(isolates, run):
    for result in (isolates.cli("run", "-t", "isolate", "--", "ls"), run({"a.py": ""})):
        assert result.status == 125 and "machine" in result.stderr, result


def test_ctrl_c_ends_the_program_and_its_isolate(isolates, tmp_path):
    before = isolates.sandboxes()
    main = write_files(
        tmp_path, {"main.js": "console.log('busy'); setTimeout(() => { for (;;); })"}
    )
    with isolates.cli.spawn("run", "-t", "isolate", main) as client:
        assert client.stdout.readline() == b"busy\n"
        client.send_signal(signal.SIGINT)
        assert (client.wait(), client.stderr.read()) == (130, b"")
    assert isolates.sandboxes() == before


def test_a_reader_that_leaves_ends_the_program(isolates, tmp_path):
    before = isolates.sandboxes()
    main = write_files(tmp_path, {"main.js": "setInterval(() => console.log('again'), 1)"})
    with isolates.cli.spawn("run", "-t", "isolate", main) as client:
        client.stdout.close()
        assert client.wait() == 141
    wait_until(lambda: isolates.sandboxes() == before, "the isolate is removed")


def test_a_program_writes_to_its_workspace(isolates, run):
    isolates.api.post("/workspaces", {"name": "notes"})
    code = "import { env } from 'cloudflare:workers'; await env.WORKSPACE.write('a', 'kept')"
    assert run({"main.ts": code}, options=["--workspace", "notes"]).status == 0
    assert isolates.api.download("/workspaces/notes/file", path="a") == b"kept"
    isolates.api.delete("/workspaces/notes")
