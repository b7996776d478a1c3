"""A LangChain agent answers a question by running Python in a sandbox."""

import os
import sys

from e2b_code_interpreter import Sandbox
from langchain.agents import create_agent
from langchain.tools import tool

with Sandbox.create() as sandbox:

    @tool
    def run_python(code: str) -> str:
        """Runs Python as a notebook cell, and returns its output and last value."""
        cell = sandbox.run_code(code)
        return "".join(cell.logs.stdout) + (cell.error.traceback if cell.error else cell.text or "")

    agent = create_agent(f"openai:{os.environ['MODEL']}", tools=[run_python])
    result = agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})

print(result["messages"][-1].text)
