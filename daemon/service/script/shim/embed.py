#!/usr/bin/env python3
"""embed.py OUTPUT CONFIG MODULE...: writes a C file that holds CONFIG with the modules in it.

The first module is the main one.
"""

import json
import re
import sys
from pathlib import Path

# Every isolate keeps several copies of the text, so this is left out: indentation, and comments
# that start a line. No string in the shim depends on either.
UNNEEDED = re.compile(r"^ *(//.*\n|/\*\*([^*]|\*(?!/))*\*/\n)?", re.MULTILINE)


# The modules that take the place of built-in ones.
NAMES = {"node-timers.js": "node:timers"}


def module(path: Path) -> str:
    # For ASCII, a string in JSON is also one in Cap'n Proto.
    text = UNNEEDED.sub("", path.read_text("ascii"))
    return f'(name = "{NAMES.get(path.name, path.name)}", esModule = {json.dumps(text)})'


def main(output: Path, config: Path, *modules: Path) -> None:
    text = config.read_text().replace("@SHIM@", ",\n".join(map(module, modules)))
    numbers = ",".join(map(str, text.encode("ascii")))
    output.write_text(f"const char script_config_text[] = {{{numbers},0}};\n")


main(*map(Path, sys.argv[1:]))
