"""layers.py FILE...: checks the layout of the tree, given all of its files by their relative paths.

Includes point downwards, the parts of one row include each other in one direction only, and no two
folders share a name.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

# From top to bottom. "a/" is that folder with all beneath it, "a/*/" is each of its folders, and
# "a/*" is the files directly in it. Where two match, the lower row counts.
ROWS = [
    ["daemon/*", "cli/"],
    ["daemon/front/*/", "daemon/front/*"],
    ["daemon/build/", "daemon/backup/", "daemon/worker/"],
    ["daemon/sandbox/"],
    ["daemon/runtime/*/", "daemon/runtime/*"],
    ["daemon/service/*/"],
    ["daemon/service/*"],
    ["daemon/service/event/", "daemon/service/template/", "daemon/service/tenant/"],
    ["daemon/store/", "daemon/guest/", "daemon/engine/", "daemon/privsep/"],
    ["daemon/confinement/"],
    ["helpers/*/", "guest-agent/"],
    ["proto/"],
    ["common/"],
]

# Includes that the rows would allow, as patterns for the file and the header.
FORBIDDEN = [
    (r"daemon/sandbox/", r"daemon/runtime/.*/", "sandbox/ names no runtime"),
    (
        r"daemon/sandbox/",
        r"daemon/service/(?!event/|template/|tenant/).*/",
        "sandbox/ reaches a feature only through its hooks",
    ),
    (r"cli/", r"daemon/", "the client and the daemon share only common/ and proto/"),
    (r"daemon/", r"cli/|guest-agent/", "that is another program's code"),
]

# These may include anything.
UNLAYERED = re.compile(r"(bench|rootfs|tests)/")

# These are named by a guest's file system or rootfs/build, or after a language or a runtime.
FREELY_NAMED = re.compile(r"rootfs/[^/]+/(files|conda)|rootfs/isolate$|examples/templates/")

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


class Part(NamedTuple):
    name: str
    row: int


def part_of(path: str) -> Part | None:
    for row, patterns in reversed(list(enumerate(ROWS))):
        for pattern in patterns:
            ending = "" if pattern.endswith("/") else "$"
            if match := re.match(pattern.replace("*", "[^/]+") + ending, path):
                return Part(pattern if ending else match[0], row)
    return None


def includes(file: str) -> Iterator[tuple[str, str]]:
    """The place of each include, and its header."""
    for number, line in enumerate(Path(file).read_text(errors="replace").splitlines(), 1):
        if match := INCLUDE.match(line):
            yield f"{file}:{number}", match[1]


def why_forbidden(file: str, part: Part, header: str) -> str | None:
    other = part_of(header)
    if not other or ".." in header:
        return "name it by its path from the top, in a folder that has a row"
    if other.row < part.row:
        return f"{other.name} is above {part.name}"
    for files, headers, reason in FORBIDDEN:
        if re.match(files, file) and re.match(headers, header):
            return reason
    return None


def check_cycles(edges: dict[str, dict[str, str]]) -> Iterator[str]:
    """`edges` has the place of one include for each pair of parts. It loses an edge per cycle."""
    while True:
        try:
            TopologicalSorter(edges).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][::-1]
            steps = (f"{edges[a][b]} includes {b}" for a, b in pairwise(cycle))
            yield f"a cycle: {', and '.join(steps)}"
            del edges[cycle[0]][cycle[1]]


def check_includes(files: Sequence[str]) -> Iterator[str]:
    edges: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        if not file.endswith((".c", ".h")) or UNLAYERED.match(file):
            continue
        if not (part := part_of(file)):
            yield f"{file}: its folder has no row in scripts/lib/layers.py"
            continue
        for place, header in includes(file):
            if reason := why_forbidden(file, part, header):
                yield f"{place}: may not include {header}: {reason}"
            elif (other := part_of(header)) and other.row == part.row and other != part:
                edges[part.name].setdefault(other.name, place)
    yield from check_cycles(edges)


def check_folder_names(files: Sequence[str]) -> Iterator[str]:
    by_name = defaultdict(list)
    for folder in sorted({parent for file in files for parent in Path(file).parents}):
        if not FREELY_NAMED.match(str(folder)):
            by_name[folder.name].append(f"{folder}/")
    for folders in by_name.values():
        if len(folders) > 1:
            yield f"{' and '.join(folders)} share a name"


if __name__ == "__main__":
    problems = [*check_includes(sys.argv[1:]), *check_folder_names(sys.argv[1:])]
    for problem in problems:
        print(problem)
    sys.exit(bool(problems))
