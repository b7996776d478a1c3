"""Published libraries in isolates, as npm has installed them."""

import json
import secrets
import shutil
import threading

from harness.isolate import write_files
from harness.network import Handler, temporary_internet
from harness.paths import CACHE
from harness.preview import Preview

KEY = "sk-" + secrets.token_hex(16)

HONO_APP = {
    "src/index.tsx": """
        import { Hono } from "hono";
        import { getCookie, setCookie } from "hono/cookie";
        import { cors } from "hono/cors";
        import { etag } from "hono/etag";
        import { sign, verify } from "hono/jwt";
        import { streamSSE } from "hono/streaming";

        const app = new Hono<{ Bindings: { GREETING: string } }>();
        app.use("/api/*", cors());
        app.use("/hello/*", etag());
        app.get("/hello/:name", (c) => c.html(<h1>{c.env.GREETING}, {c.req.param("name")}</h1>));
        app.post("/api/sum", async (c) => {
          const { terms } = await c.req.json<{ terms: number[] }>();
          return c.json({ sum: terms.reduce((a, b) => a + b) });
        });
        app.get("/login", async (c) => {
          setCookie(c, "session", await sign({ user: "me" }, "key"));
          return c.redirect("/me");
        });
        app.get("/me", async (c) => c.json(await verify(getCookie(c, "session")!, "key", "HS256")));
        app.get("/count", (c) => streamSSE(c, async (stream) => {
          for (const data of ["1", "2"]) await stream.writeSSE({ data });
        }));
        export default app;
    """,
    "tsconfig.json": '{"compilerOptions": {"jsx": "react-jsx", "jsxImportSource": "hono/jsx"}}',
    "wrangler.jsonc": '{"main": "src/index.tsx"}',
}

CHAT = """
    import OpenAI from "openai";

    const messages = [{ role: "user" as const, content: process.argv[2] }];
    const client = new OpenAI();
    const stream = await client.chat.completions.create({ model: "m", messages, stream: true });
    for await (const chunk of stream) console.log(chunk.choices[0].delta.content);
    console.error(process.env.OPENAI_API_KEY);
"""


def project(directory, library, files):
    write_files(directory, files)
    shutil.copytree(
        CACHE / "node-tools/node_modules" / library, directory / "node_modules" / library
    )
    return directory


def test_hutch_run_shows_what_a_hono_app_answers(isolates, tmp_path):
    app = project(tmp_path, "hono", HONO_APP)
    page = isolates.cli.ok("run", "-t", "isolate", "-e", "GREETING=Hi", app, "/hello/<you>")
    assert page == "<h1>Hi, &lt;you&gt;</h1>"


def test_a_hono_app_is_served_as_a_worker(isolates, tmp_path, cleanup):
    app = project(tmp_path, "hono", HONO_APP)
    site = Preview(isolates.cli.ok("worker", "deploy", "-e", "GREETING=Hi", "hono", app))
    cleanup.callback(isolates.api.delete, "/workers/hono")

    with site.open("/hello/J%C3%B6rg") as reply:
        assert reply.read().decode() == "<h1>Hi, Jörg</h1>"
        assert site.fetch("/hello/J%C3%B6rg", {"If-None-Match": reply.headers["ETag"]})[0] == 304
    assert site.fetch("/absent")[0] == 404
    assert site.fetch("/count") == (200, b"data: 1\n\ndata: 2\n\n")
    with site.open("/api/sum", body=b'{"terms": [1, 2, 3]}') as reply:
        assert json.load(reply) == {"sum": 6}
        assert reply.headers["Access-Control-Allow-Origin"] == "*"
    with site.open("/login") as reply:
        assert (reply.status, reply.headers["Location"]) == (302, "/me")
        cookie = reply.headers["Set-Cookie"].partition(";")[0]
    assert site.fetch("/me", {"Cookie": cookie}) == (200, b'{"user":"me"}')


def test_openai_s_client_streams_with_a_key_that_it_never_sees(tmp_path):
    keys, first_was_printed = [], threading.Event()

    class Model(Handler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            keys.append(self.headers["Authorization"])
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "close")
            self.end_headers()
            for word in asked["messages"][0]["content"].split():
                chunk = {"choices": [{"index": 0, "delta": {"content": word}}]}
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
                first_was_printed.wait()
            self.wfile.write(b"data: [DONE]\n\n")

    main = project(tmp_path, "openai", {"chat.ts": CHAT}) / "chat.ts"
    with temporary_internet() as internet:
        internet.serve("model.test", 443, Model, tls=True)
        hutch = internet.daemon().cli
        hutch.ok("secret", "set", "OPENAI_API_KEY", "--host", "model.test", stdin=KEY.encode())
        options = ["--secret", "OPENAI_API_KEY", "-e", "OPENAI_BASE_URL=https://model.test/v1"]
        with hutch.spawn("run", "-t", "isolate", *options, main, "one two three") as client:
            first = client.stdout.readline()
            first_was_printed.set()
            rest, seen_key = client.communicate()

    assert (first, rest, client.returncode) == (b"one\n", b"two\nthree\n", 0), seen_key.decode()
    assert keys == [f"Bearer {KEY}"] and KEY.encode() not in seen_key
