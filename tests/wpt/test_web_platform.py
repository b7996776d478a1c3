"""The Web Platform Tests, in hutch and in a bare workerd. hutch must pass all that workerd does.

Both get the same text: a function that holds WPT's harness, a test file and what that includes.
"""

import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import isolate, temporary_daemon
from harness.api import TIMEOUT
from harness.paths import CACHE, TOP

WPT = CACHE / "wpt"
WORKERD = CACHE / "templates/isolate/workerd"
MARK = "wpt-result "

# WPT's own server has this file under another name.
ALIASES = {"resources/WebIDLParser.js": "resources/webidl2/lib/webidl2.js"}

# The harness would take workerd for a browser's service worker, and wait for a page.
BEFORE_HARNESS = """
delete globalThis.ServiceWorkerGlobalScope;
delete globalThis.WorkerGlobalScope;
self.GLOBAL = { isWindow: () => false, isWorker: () => false, isShadowRealm: () => false };
self.location = { search: "", href: "http://wpt.test/", pathname: "/", origin: "http://wpt.test" };
self.fetch = async (url) => new Response(RESOURCES[url.split("/").pop()]);
"""
AFTER_HARNESS = f"""
setup({{ allow_uncaught_exception: true, explicit_done: true }});
add_result_callback(({{ name, status }}) => console.log("{MARK}" + JSON.stringify([name, status])));
add_completion_callback(finish);
"""

# A script would end at an unhandled rejection, as in Node. A browser goes on.
IN_HUTCH = """
process.on("unhandledRejection", () => {});
process.on("uncaughtException", () => {});
run(() => process.exit());
"""
IN_WORKERD = "module.exports = { test: () => new Promise(run) };"
CONFIG = """
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (services = [(name = "wpt", worker = (
  modules = [(name = "main.js", esModule = "export {{ default }} from './test.js'"),
             (name = "test.js", commonJsModule = embed "test.js")],
  {compatibility}
))]);
"""
CONFINED = [
    *("unshare", "--net", "--pid", "--ipc", "--mount-proc", "--kill-child"),
    *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs"),
]


@pytest.fixture(scope="module")
def api():
    subprocess.run([Path(__file__).with_name("build")], check=True)
    with temporary_daemon() as daemon:
        yield daemon.api


def included_by(file):
    for name in re.findall(r"^// META: script=(\S+)", file.read_text(), re.MULTILINE):
        relative = name.removeprefix("/")
        yield WPT / ALIASES.get(relative, relative) if name != relative else file.parent / name


def fetched_by(file):
    text = file.read_text()
    yield from (file.parent / name for name in re.findall(r'fetch\("(.+?\.json)"', text))
    if "idl_test(" in text:
        yield from (WPT / "interfaces").glob("*.idl")


def function_for(file):
    resources = {each.name: each.read_text() for each in fetched_by(file) if each.exists()}
    parts = [
        f"const RESOURCES = {json.dumps(resources)};",
        BEFORE_HARNESS,
        (WPT / "resources/testharness.js").read_text(),
        AFTER_HARNESS,
        *(each.read_text() for each in [*included_by(file), file]),
        "done();",
    ]
    return "function run(finish) {\n" + "\n;".join(parts) + "\n}\n"


def results_in(output):
    """How often each test has had each status, since some share their names. 0 is a pass."""
    lines = (line.partition(MARK)[2] for line in output.split("\n"))
    return Counter(tuple(json.loads(line)) for line in lines if line)


def run_in_hutch(api, function):
    outcome = isolate.run(api, function + IN_HUTCH, cpu_time_ms=300_000, memory_mb=512)
    return results_in(outcome.stdout), f"{outcome.exit} {outcome.stderr[-500:]}"


def run_in_workerd(function):
    own = (TOP / "daemon/service/script/shim/engine.capnp").read_text()
    compatibility = "".join(re.findall(r"^ *compatibility\w+ = .*\n", own, re.MULTILINE))
    with tempfile.TemporaryDirectory(prefix="hutch-wpt-") as name:
        directory = Path(name)
        directory.chmod(0o755)
        (directory / "config.capnp").write_text(CONFIG.format(compatibility=compatibility))
        (directory / "test.js").write_text(function + IN_WORKERD)
        command = [*CONFINED, WORKERD, "test", "--experimental", directory / "config.capnp"]
        result = subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=False)
    return results_in(result.stdout.decode(errors="replace"))


def passes(results):
    return Counter({name: count for (name, status), count in results.items() if status == 0})


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("suite", ["url", "encoding", "streams", "WebCryptoAPI"])
def test_hutch_passes_all_that_bare_workerd_does(api, suite, capsys):
    counts, lost = Counter(), {}
    for file in sorted((WPT / suite).rglob("*.any.js")):
        function = function_for(file)
        bare, (own, ending) = run_in_workerd(function), run_in_hutch(api, function)
        counts.update(files=1, ran=bare.total())
        counts.update(workerd=passes(bare).total(), hutch=passes(own).total())
        if missing := passes(bare) - passes(own):
            lost[str(file.relative_to(WPT))] = (missing.total(), list(missing)[:3], ending)

    with capsys.disabled():
        print(f"\n{suite}: {dict(counts)}")
    assert not lost
    assert counts["workerd"] > counts["ran"] / 2, "the harness itself does not work"
