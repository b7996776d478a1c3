"""The pages of the manual, and the commands in them."""

import re
from pathlib import Path

from .paths import TOP

ALL_PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]


def commands_of(page: Path) -> list[str]:
    """The lines of its `sh` blocks, with continued lines joined and comments left out."""
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [text for line in lines if (text := re.sub(r"(^|\s+)# .*", "", line))]


def modules_of(page: Path) -> dict[str, str]:
    """Its `js` and `ts` blocks whose first line is a comment with a file's name, by that name."""
    block = r"^```[jt]s\n// (\S+)\n(.*?)^```"
    return dict(re.findall(block, page.read_text(), re.MULTILINE | re.DOTALL))


PAGES = [page for page in ALL_PAGES if any("hutch " in line for line in commands_of(page))]
