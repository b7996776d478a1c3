"""How E2B's clients are pointed at a daemon, and how those written for Node are run."""

import os
import subprocess

from harness import Cli
from harness.api import TIMEOUT
from harness.paths import CACHE

NODE_MODULES = CACHE / "node-tools/node_modules"
NODE = NODE_MODULES / ".bin/node"

HOUR = 3600


def settings(remote, scheme="http"):
    """The three variables that a user sets."""
    url = f"{scheme}://{remote.address}"
    return {"E2B_API_KEY": remote.key, "E2B_API_URL": url, "E2B_SANDBOX_URL": url}


def environment(remote, home, scheme="http"):
    """A client's whole environment: no proxy, no stored login and no update check."""
    variables = settings(remote, scheme)
    return {
        **variables,
        # No test needs these two. They keep a stray call from reaching E2B's own service.
        "E2B_DOMAIN": "localhost",
        "E2B_VOLUME_API_URL": variables["E2B_API_URL"],
        "HOME": str(home),
        "NODE_PATH": str(NODE_MODULES),
        "NO_UPDATE_NOTIFIER": "1",
        "PATH": os.environ["PATH"],
    }


def run(command, env):
    return subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=TIMEOUT, check=False
    )


class E2bCli(Cli):
    """`e2b sandbox`."""

    program = (NODE, NODE_MODULES / ".bin/e2b", "sandbox")

    def __init__(self, env):
        self.env = env
