"""Claude answers a question by running Python in a sandbox."""

import os
import sys

from anthropic import Anthropic
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam
from e2b_code_interpreter import Sandbox

TOOL: ToolParam = {
    "name": "run_python",
    "description": "Runs Python as a notebook cell, and returns its output and last value.",
    "input_schema": {
        "type": "object",
        "properties": {"code": {"type": "string"}},
        "required": ["code"],
    },
}


def run_python(sandbox: Sandbox, code: str) -> str:
    cell = sandbox.run_code(code)
    return "".join(cell.logs.stdout) + (cell.error.traceback if cell.error else cell.text or "")


client = Anthropic()
messages: list[MessageParam] = [{"role": "user", "content": sys.argv[1]}]

with Sandbox.create() as sandbox:
    while True:
        reply = client.messages.create(
            model=os.environ["MODEL"], max_tokens=4096, tools=[TOOL], messages=messages
        )
        results: list[ToolResultBlockParam] = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": run_python(sandbox, str(block.input["code"])),
            }
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            break
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})

print("".join(block.text for block in reply.content if block.type == "text"))
