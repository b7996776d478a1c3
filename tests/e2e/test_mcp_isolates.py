"""`hutch mcp` with isolates, driven by the official SDK's client."""

import asyncio

import pytest
from mcp import Client, MCPError, StdioServerParameters

from harness import isolate
from harness.paths import HUTCH


def converse(daemon, conversation, *options):
    async def main():
        args = ["mcp", *options]
        server = StdioServerParameters(command=str(HUTCH), args=args, env=daemon.cli.env)
        async with Client(server) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["run_code"]
            await conversation(client)

    asyncio.run(main())


async def run(client, code, **arguments):
    result = await client.call_tool("run_code", {"code": code, **arguments})
    return result.is_error, result.content[0].text.strip()


def test_a_model_runs_cells_in_an_isolate_and_gets_a_new_one_after_a_loop(isolates):
    before = isolates.sandboxes()

    async def conversation(client):
        assert await run(client, "const a = 40; console.log('set')") == (False, "set")
        assert await run(client, "a + 2") == (False, "42")
        assert await run(client, "7 as number", language="typescript") == (False, "7")
        with pytest.raises(MCPError, match="machine"):
            await client.call_tool("run_command", {"command": "true"})

        failed, text = await run(client, "for (;;);")
        assert failed and "CPU" in text
        assert "new, empty sandbox" in (await run(client, "a"))[1]
        assert await run(client, "typeof a === 'undefined'") == (False, "true")

    converse(isolates, conversation, "-t", "isolate", "--cpu-time", "300ms")
    assert isolates.sandboxes() == before


def test_a_model_works_in_an_isolate_that_it_is_given(isolates):
    async def conversation(client):
        assert await run(client, "Number(process.env.A)") == (False, "7")

    converse(isolates, conversation, "--sandbox", isolate.create(isolates.api, env={"A": "7"}).id)
