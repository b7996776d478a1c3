"""`hutch mcp`, driven by the official SDK's client."""

import asyncio
import base64
import json
import signal
from subprocess import PIPE

import pytest
from mcp import Client, StdioServerParameters

from harness import wait_until
from harness.paths import HUTCH
from harness.workspace import Workspace

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


class Tools:
    def __init__(self, client):
        self.client = client

    async def ok(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert not result.is_error, result
        return result.content[0].text.strip()

    async def failure(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        assert result.is_error, result
        return result.content[0].text

    async def images(self, name, **arguments):
        result = await self.client.call_tool(name, arguments)
        return [(part.mime_type, base64.b64decode(part.data)) for part in result.content[1:]]


@pytest.fixture
def converse(daemon):
    """Runs a coroutine that takes Tools, against a server with the given options."""

    def run(conversation, *options):
        async def main():
            args = ["mcp", *(options or ("-t", "tiny"))]
            server = StdioServerParameters(command=str(HUTCH), args=args, env=daemon.cli.env)
            async with Client(server) as client:
                await conversation(Tools(client))

        asyncio.run(main())

    return run


def test_commands_and_files_share_a_sandbox_that_goes_with_the_client(daemon, converse):
    before = set(daemon.sandboxes())

    async def conversation(tools):
        listed = (await tools.client.list_tools()).tools
        assert {"run_code", "run_command", "fork", "expose_port"} <= {tool.name for tool in listed}
        assert set(daemon.sandboxes()) == before

        await tools.ok("write_file", path="notes/é.txt", content="grüß\n")
        assert await tools.ok("run_command", command="cat é.txt", cwd="notes") == "grüß"
        assert "é.txt" in await tools.ok("list_files", path="notes")
        assert (
            await tools.failure("run_command", command="echo no; exit 3") == "no\n[exit status 3]"
        )
        assert "missing" in await tools.failure("read_file", path="missing")
        assert "'command'" in await tools.failure("run_command", command=7)
        assert "timeout" in await tools.failure(
            "run_command", command="sleep 99", timeout_seconds=1
        )
        assert (await tools.ok("expose_port", port=8000)).startswith("http://8000-")

        long = await tools.ok("run_command", command="seq 100000 | tee long")
        assert long.startswith("1\n2\n") and long.endswith("\n100000") and len(long) < 25_000
        assert "of 588895 bytes are left out" in long
        assert "goes on at offset" in await tools.ok("read_file", path="long")
        assert await tools.ok("read_file", path="long", offset=588888) == "100000"

        (sandbox,) = set(daemon.sandboxes()) - before
        sandbox.write("dot.png", PNG)
        assert await tools.images("read_file", path="dot.png") == [("image/png", PNG)]

        sandbox.remove()
        assert "new, empty sandbox" in await tools.failure("list_files", path=".")
        assert await tools.ok("run_command", command="ls") == "(no output)"

    converse(conversation)
    wait_until(lambda: set(daemon.sandboxes()) == before, "the client's sandboxes are gone")


def test_a_model_forks_and_rolls_back_but_reaches_nothing_of_others(daemon, box, converse):
    async def conversation(tools):
        await tools.ok("write_file", path="f", content="first")
        snapshot, fork = await tools.ok("snapshot"), await tools.ok("fork")
        await tools.ok("write_file", path="f", content="second")
        assert await tools.ok("read_file", path="f", sandbox=fork) == "first"
        await tools.ok("rollback", snapshot=snapshot)
        assert await tools.ok("read_file", path="f") == "first"
        await tools.ok("remove_fork", sandbox=fork)
        assert daemon.sandbox(fork).state == "ended"
        assert "not one of the sandboxes" in await tools.failure("remove_fork", sandbox=box.id)

    converse(conversation)
    assert box.state == "running"


def test_a_forks_changes_reach_the_workspace_when_the_model_keeps_it(daemon, converse):
    workspace = Workspace.create(daemon.api)

    async def conversation(tools):
        fork = await tools.ok("fork")
        await tools.ok("write_file", path="/workspace/f", content="tried", sandbox=fork)
        assert workspace.tree() == {}
        await tools.ok("keep_fork", sandbox=fork)
        assert await tools.ok("read_file", path="/workspace/f") == "tried"

    converse(conversation, "-t", "tiny", "--workspace", workspace.name)


def test_a_cancelled_command_is_killed_and_the_conversation_goes_on(box, converse):
    def is_sleeping():
        return box.succeeds("ps | grep 'sleep 432[1]'")

    async def conversation(tools):
        call = asyncio.create_task(tools.ok("run_command", command="sleep 4321"))
        await asyncio.to_thread(wait_until, is_sleeping, "the command runs")
        call.cancel()
        await asyncio.to_thread(wait_until, lambda: not is_sleeping(), "the command is gone")
        assert await tools.ok("run_command", command="echo on") == "on"

    converse(conversation, "--sandbox", box.id)
    assert box.state == "running"


@pytest.mark.slow
def test_cells_keep_their_variables_and_charts_come_as_images(converse):
    async def conversation(tools):
        await tools.ok("run_code", code="x = 6 * 7")
        assert await tools.ok("run_code", code="print('x is'); x") == "x is\n42"
        assert "ZeroDivisionError" in await tools.failure("run_code", code="x / 0")
        chart = "import matplotlib.pyplot as plt; plt.plot([1, 3, 2]); plt.show()"
        ((media_type, image),) = await tools.images("run_code", code=chart)
        assert (media_type, image[:4]) == ("image/png", PNG[:4])

    converse(conversation, "-t", "code-interpreter")


def test_bad_messages_get_errors_and_a_signal_clears_up(daemon):
    before = set(daemon.sandboxes())
    with daemon.cli.spawn("mcp", "-t", "tiny", stdin=PIPE) as server:

        def ask(line):
            server.stdin.write(line.encode() + b"\r\n\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        def call(params):
            return ask(json.dumps({"id": "a", "method": "tools/call", "params": params}))

        assert ask("{not json")["error"]["code"] == -32700
        assert ask("x" * 17_000_000)["error"]["message"] == "it is longer than 16 MB"
        assert ask('{"id": 1, "method": "what"}')["error"]["code"] == -32601
        assert call({"name": "what"})["error"]["code"] == -32602
        assert call({"name": "fork", "arguments": [1]})["result"]["isError"]
        assert not call({"name": "list_files", "arguments": {"path": "/"}})["result"]["isError"]
        server.send_signal(signal.SIGTERM)
        assert server.wait() == 0
    assert set(daemon.sandboxes()) == before


def test_a_sandbox_with_unsaved_work_outlasts_the_client_and_is_named(daemon):
    workspace = Workspace.create(daemon.api, max_bytes=1 << 20)
    command = "head -c 2000000 /dev/zero > /workspace/large"
    params = {"name": "run_command", "arguments": {"command": command}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    before = set(daemon.sandboxes())

    with daemon.cli.spawn("mcp", "-t", "tiny", "--workspace", workspace.name, stdin=PIPE) as server:
        server.stdin.write(json.dumps(call).encode() + b"\n")
        server.stdin.flush()
        server.stdout.readline()
        complaint = server.communicate()[1].decode()

    (kept,) = set(daemon.sandboxes()) - before
    assert (server.returncode, kept.state) == (125, "paused")
    assert f"could not remove sandbox {kept.id}" in complaint
    kept.remove(force=True)
