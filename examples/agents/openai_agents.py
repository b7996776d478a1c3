"""An agent of the OpenAI Agents SDK works in a sandbox, through the SDK's own E2B client."""

import asyncio
import os
import sys

from agents import RunConfig, Runner
from agents.extensions.sandbox.e2b import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell


async def main(question: str) -> None:
    agent: SandboxAgent[None] = SandboxAgent(
        name="analyst",
        model=os.environ["MODEL"],
        instructions="Work things out by running commands.",
        capabilities=[Shell()],
    )
    sandbox = SandboxRunConfig(
        client=E2BSandboxClient(), options=E2BSandboxClientOptions(sandbox_type="e2b")
    )
    result = await Runner.run(agent, question, run_config=RunConfig(sandbox=sandbox))
    print(result.final_output)


asyncio.run(main(sys.argv[1]))
