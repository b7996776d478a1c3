"""The manual's shell examples, run as they are written.

Each page's examples are one script. It runs in namespaces of its own, which hide the host's default
paths, have no route out, and end all that it started.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.manual import PAGES, commands_of, modules_of
from harness.paths import HUTCH

# What needs the internet, a host's services or a program that tests lack, or is a test itself.
NOT_RUN = re.compile(
    r"scripts/|bench/|tests/|\b(apt|systemctl|adduser|psql|gcloud|docker|pip install)\b"
    r"|--install-template|template import|api\.openai\.com/|^api\b|\| api |-t (python|ruby) |\[--"
)

# These need a template that only `scripts/test extra-templates` builds.
PAGES_NOT_RUN = ("browser.md", "languages.md")

FILES = {
    ".npmrc": "a-setting-of-some-length",
    "analyse.py": "import sys; print(len(sys.stdin.read()))",
    "analysis.py": "print('done')",
    "data.csv": "a,b",
    "data/file": "text",
    "key.txt": "a-key-of-some-length",
    "token.txt": "a-token-of-some-length",
    "prices": "vcpu-hour = 0.05",
    "snippet.ts": "console.log(42 as number)",
    "hello.js": "export default { fetch: () => new Response('hello') }",
    "main.py": "print('hello')",
    "project/Makefile": "test:\n\ttrue\n",
    "Dockerfile": "FROM base\nCOPY main.py /home/user/\n",
}

# What a page takes for granted that its reader has.
GIVEN = {
    "api.md": "hutch status",
    "dockerfiles.md": "export GITHUB_TOKEN=a-token-of-some-length",
    "metering.md": "hutchd --prices prices & await; hutch create -t tiny --name my-sandbox",
    "network.md": "hutch tenant set acme",
    "templates.md": "hutch tenant set acme",
    "workspaces.md": "KEY=$(hutch key create --tenant acme | cut -c5-12)",
}

PRELUDE = """
ip link set lo up
mount -t tmpfs none /run; mount -t tmpfs none /var/lib
ln -s "$PWD/state" /var/lib/hutch
mount -t overlay -o lowerdir=/etc,upperdir="$PWD/etc",workdir="$PWD/etc-work" etc /etc
rm -rf /etc/hutch; mkdir /etc/hutch
cd home; export HOME=$PWD; sed -i "s|:/root:|:$HOME:|" /etc/passwd

# A reader waits for a daemon before typing on, and stops one before starting another.
# pidof also lists a child that hutchd has just forked, and puts the oldest last.
stop() { if pid=$(pidof hutchd); then kill ${pid##* }; tail --pid=${pid##* } -f /dev/null; fi; }
await() { until test -S /run/hutch/hutch.sock; do sleep 0.1; done; hutch status; }
set -x
"""


def _as_script(command):
    if command.startswith("hutchd ") and not re.match(r"hutchd --(backup|restore)", command):
        return f"stop; {command.removesuffix('&')} & await"
    return command


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name not in PAGES_NOT_RUN], ids=lambda page: page.name
)
def test_a_pages_examples_work(page):
    commands = [_as_script(c) for c in commands_of(page) if not NOT_RUN.search(c)]
    script = "\n".join([PRELUDE, GIVEN.get(page.name, ""), *commands, "hutch status"])
    env = {key: value for key, value in os.environ.items() if not key.startswith("HUTCH_")}

    # /tmp may be too small for the templates' images.
    with tempfile.TemporaryDirectory(prefix="hutch-", dir="/var/tmp") as top:
        for name in ("state", "etc", "etc-work"):
            Path(top, name).mkdir()
        for name, text in (FILES | modules_of(page)).items():
            Path(top, "home", name).parent.mkdir(parents=True, exist_ok=True)
            Path(top, "home", name).write_text(text)
        unshare = ["unshare", "--mount", "--pid", "--net", "--mount-proc", "--kill-child"]
        result = subprocess.run(
            [*unshare, "bash", "-ec", script],
            cwd=top,
            env={**env, "PATH": f"{HUTCH.parent}:{env['PATH']}:/usr/sbin"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    assert result.returncode == 0, result.stdout[-3000:]
