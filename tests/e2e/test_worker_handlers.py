"""What a worker's code finds in its isolate."""

import pytest

from harness import isolate
from harness.worker import Worker

IMPORTS_ENV = """import {env} from "%s";
    const {WORD} = env;
    export default {fetch: () => new Response(WORD)}"""


@pytest.fixture
def worker(isolates):
    worker = Worker(isolates.api, "handler")
    yield worker
    isolates.api.delete(worker.route)


@pytest.mark.parametrize(
    "program",
    [
        """import {WorkerEntrypoint} from "cloudflare:workers";
           export default class extends WorkerEntrypoint {
               fetch() { return new Response(this.env.WORD) }
           }""",
        "addEventListener('fetch', (event) => event.respondWith(new Response(WORD)))",
        IMPORTS_ENV % "cloudflare:workers",
        IMPORTS_ENV % "node:process",
        "export default {fetch: (_, env) => new Response(require('path').join(env.WORD))}",
        {
            "a.js": """import module from "./lib/my add.wasm";
                       const {add} = new WebAssembly.Instance(module).exports;
                       export default {fetch: (_, env) => new Response(add(0, 1) && env.WORD)}""",
            "lib/my add.wasm": isolate.ADD_WASM,
        },
        "// import nothing\nmodule.exports = {fetch: (_, env) => new Response(env.WORD)}",
        {
            "a.cjs": "const B = require('./b.js'); exports.fetch = (_, env) => new B(env.WORD)",
            "b.js": "module.exports = Response",
        },
        "exports.__esModule = true; exports.default = {fetch: (_, env) => new Response(env.WORD)}",
        "addEventListener('fetch', (event) => event.respondWith(new Response(sloppy = WORD)))",
    ],
    ids=["class", "listener", "imported env", "process.env", "require", "Wasm",
         "CommonJS", "bundled CommonJS", "compiled to CommonJS", "listener that is not strict"],
)  # fmt: skip
def test_each_form_of_a_worker_has_its_variables(worker, program):
    assert worker.deploy(program, env={"WORD": "word"}).fetch() == (200, b"word")


def test_errors_after_the_reply_are_logged_with_their_lines(worker):
    site = worker.deploy("""import {waitUntil} from "cloudflare:workers";
        import {setTimeout} from "timers";
        export default {fetch(request, env, ctx) {
            setTimeout(() => { throw new Error("timer") });
            ctx.waitUntil(scheduler.wait(20).then(() => { throw new Error("context") }));
            waitUntil(scheduler.wait(20).then(() => { throw new Error("imported") }));
            Promise.reject(new Error("rejected"));
            return new Response();
        }}""")
    assert site.fetch() == (200, b"")
    for line, word in enumerate(["timer", "context", "imported", "rejected"], 4):
        entry = worker.wait_for_entry(f"Uncaught Error: {word}")
        assert (entry["level"], f"main.js:{line}:" in entry["text"]) == ("error", True), entry
    assert len(worker.log()) == 4
