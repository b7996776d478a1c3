"""Which local files `hutch run -t isolate` sends. A server that only records stands for hutchd."""

import io
import json
import os
import random
import socketserver
import tarfile
import threading
from dataclasses import dataclass

import pytest

from harness import Cli
from harness.isolate import write_files
from harness.network import Handler

SEED = int(os.environ.get("HUTCH_TEST_SEED", "1"))


@dataclass(frozen=True)
class Sent:
    entry: str | None
    files: dict
    stderr: str


class Recorder(Handler):
    def do_GET(self):
        self.reply(b'{"code": "not_found", "message": "no archive"}', 404)

    def do_POST(self):
        if self.path == "/v1/run":
            self.server.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply(b'{"code": "unsupported", "message": "recorded"}', 501)
            return
        archive = b""
        while size := int(self.rfile.readline(), 16):
            archive += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            self.server.archived = {each.name: tar.extractfile(each).read() for each in tar}
        self.reply(b'{"digest": "d"}', 201)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def app(home):
    return home / "app"


@pytest.fixture
def send(tmp_path, home):
    with socketserver.ThreadingUnixStreamServer(str(tmp_path / "socket"), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        cli = Cli(tmp_path / "socket")
        cli.env["HOME"] = str(home)

        def run(path):
            server.body, server.archived = {}, {}
            stderr = cli("run", "-t", "isolate", path).stderr
            return Sent(server.body.get("entry"), server.body.get("files", server.archived), stderr)

        yield run
        server.shutdown()


def test_only_what_is_imported_is_sent(send, app):
    needed = {
        "src/main.ts": 'import a from "./a.js"; export * from "../lib"\n'
        'import type T from "types"\n// import old from "./old.js"\n'
        'import /* why */ "pkg/sub"; await import(`./words/${a}.txt`); require("@scope/common")',
        "src/a.ts": "import data from './data.json'; import fs from 'node:fs'; import 'path'",
        "src/data.json": "{}",
        "src/words/en.txt": "",
        "lib/index.js": "",
        "package.json": "{}",
        "node_modules/pkg/package.json": json.dumps(
            {"exports": {"./*": {"node": "./n/*.js", "workerd": "./w/*.js", "default": "./d/*.js"}}}
        ),
        "node_modules/pkg/w/sub.js": "",
        "node_modules/@scope/common/package.json": '{"main": "lib/start"}',
        "node_modules/@scope/common/lib/start.js": "",
    }
    others = ["src/old.js", "src/words/en.json", "notes.txt", "node_modules/types/index.js"]
    others += [f"node_modules/pkg/{name}" for name in ("n/sub.js", "d/sub.js", "w/other.js")]
    sent = send(write_files(app, {**needed, **dict.fromkeys(others, "")}))
    assert (sent.entry, set(sent.files)) == ("src/main.ts", set(needed))


def test_javascript_that_imports_no_file_is_sent_alone(send, app):
    files = {"main.js": "import fs from 'fs/promises'", "package.json": "{}", "tsconfig.json": "{}"}
    assert set(send(write_files(app, files)).files) == {"main.js"}


@pytest.mark.parametrize(
    ("specifier", "why"),
    [
        ("../other/secret.json", "outside the project"),
        ("HOME/other/secret.json", "outside the project"),
        ("./link.json", "outside the project"),
        ("./linked/secret.json", "outside the project"),
        ("linked/secret.json", "outside the project"),
        ("aliased/secret.json", "outside the project"),
        ("#mapped", "outside the project"),
        ("escaping", "outside the project"),
        ("./.env", "hidden"),
        ("./env.txt", "hidden"),
        ("./.aws/secret.json", "hidden"),
        ("./node_modules/.cache/secret.json", "hidden"),
        ("./key.pem", "extension"),
        ("./key.txt", "extension"),
    ],
)
def test_an_import_cannot_have_a_private_file_sent(send, home, app, specifier, why):
    write_files(home, {"other/secret.json": "SECRET"})
    private = [".env", ".aws/secret.json", "node_modules/.cache/secret.json", "key.pem"]
    main = write_files(
        app,
        {
            "main.ts": f"import '{specifier.replace('HOME', str(home))}'",
            "package.json": '{"imports": {"#mapped": "../other/secret.json"}}',
            "tsconfig.json": '{"compilerOptions": {"paths": {"aliased/*": ["../other/*"]}}}',
            "node_modules/escaping/package.json": '{"main": "../../../other/secret.json"}',
            **dict.fromkeys(private, "SECRET"),
        },
    )
    for link, target in {
        "link.json": "../other/secret.json",
        "linked": "../other",
        "node_modules/linked": "../../other",
        "env.txt": ".env",
        "key.txt": "key.pem",
    }.items():
        (app / link).symlink_to(target)
    sent = send(main)
    assert "main.ts" in sent.files and "SECRET" not in str(sent.files)
    assert why in sent.stderr


def test_a_computed_import_stays_within_the_project(send, home, app):
    write_files(home, {"secret.json": "SECRET", "app/.hidden/a.json": "SECRET"})
    code = "import('./' + a); import(`../${a}.json`); import('./up/' + a)"
    main = write_files(app, {"main.js": code, "a.txt": ""})
    (app / "up").symlink_to("..")
    assert set(send(main).files) == {"main.js", "a.txt"}


def test_a_file_in_the_home_directory_gets_only_the_code_beside_it(send, home):
    imports = ["./beside.js", "./credentials.json", "./Documents/taxes.txt", "./work/a.js", "pkg"]
    files = {
        "x.js": "".join(f"import '{each}'\n" for each in imports) + "import('./' + name)",
        "beside.js": "",
        "node_modules/pkg/index.js": "",
    }
    private = dict.fromkeys([*imports[1:4], "unrelated.js", "package.json"], "{}")
    sent = send(write_files(home, files | private))
    assert set(sent.files) == set(files)
    assert "no folder of its own" in sent.stderr


def test_a_stray_package_json_in_the_home_directory_makes_no_project_of_it(send, home):
    files = {"app/x.js": "import '../b.json'", "b.json": "{}", "package.json": '{"workspaces": []}'}
    assert set(send(write_files(home, files)).files) == {"x.js"}


def test_a_main_file_cannot_be_a_private_one(send, home, app):
    write_files(home, {".config/secret.js": "SECRET", "app/wrangler.json": "{}"})
    (app / "main.js").symlink_to("../.config/secret.js")
    (app / "wrangler.json").write_text('{"main": "../.config/secret.js"}')
    for path in (app, app / "main.js"):
        sent = send(path)
        assert not sent.files and "outside the project" in sent.stderr


@pytest.mark.parametrize(
    ("settings", "entry"),
    [
        ({}, "src/index.ts"),
        ({"package.json": '{"main": "missing.js"}'}, "src/index.ts"),
        ({"package.json": '\ufeff{"main": "./a b.js"}'}, "a b.js"),
        ({"wrangler.toml": '\ufeffname = "n"\r\nmain = "a b.js" # it\r\n'}, "a b.js"),
        ({"wrangler.toml": '[build]\nmain = "a b.js"\n'}, "src/index.ts"),
        ({"wrangler.jsonc": '{\n// why\n"main": "a b.js", /* and */\n}'}, "a b.js"),
    ],
)
def test_a_folder_s_main_file_is_found(send, app, settings, entry):
    write_files(app, {"src/index.ts": "", "index.js": "", "a b.js": "", **settings})
    assert send(app).entry == entry


def test_a_large_program_goes_as_an_archive(send, app):
    files = {"main.js": b"import './big.bin'", "big.bin": os.urandom(2_000_000)}
    assert send(write_files(app, files)).files == files


def test_a_program_past_the_limit_is_refused_before_it_is_read(send, app):
    main = write_files(app, {"main.js": "import './big.bin'", "big.bin": ""})
    os.truncate(app / "big.bin", 1 << 40)
    assert "64 MB" in send(main).stderr


def test_imports_are_found_among_any_other_text(send, app):
    rng = random.Random(SEED)
    noise = ["'", '"', "`", "/*", "*/", "/'/", "from", "import type", "require(", "${", "}", "\xff"]
    forms = [
        'import a from"@"',
        "import('@')",
        'require (\n"@")',
        "export*from/**/'@'",
        'import"@"',
    ]
    names = [f"{number}.js" for number in range(300)]
    code = "".join(
        "x".join(rng.choices(noise, k=5)) + ";" + rng.choice(forms).replace("@", f"./{name}") + ";"
        for name in names
    )
    main = write_files(app, {"main.js": code.encode("latin-1"), **dict.fromkeys(names, "")})
    assert set(send(main).files) == {"main.js", *names}
