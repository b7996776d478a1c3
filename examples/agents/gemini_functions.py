"""Gemini answers a question by running Python in a sandbox."""

import os
import sys

from e2b_code_interpreter import Sandbox
from google import genai

with Sandbox.create() as sandbox, genai.Client() as client:

    def run_python(code: str) -> str:
        """Runs Python as a notebook cell, and returns its output and last value."""
        cell = sandbox.run_code(code)
        return "".join(cell.logs.stdout) + (cell.error.traceback if cell.error else cell.text or "")

    # The SDK calls the function for the model, until that has an answer.
    chat = client.chats.create(model=os.environ["MODEL"], config={"tools": [run_python]})
    print(chat.send_message(sys.argv[1]).text)
