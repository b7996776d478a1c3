"""tidy.py BUILD-DIR CACHE-DIR FILE...: runs clang-tidy on the files that it has not yet passed.

A pass is remembered by a hash of all that decides it: the program, its settings, the compiler's
flags, and the text of the file and of each header that the last build read for it.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

# Compiler warnings are left to gcc, since clang takes a variable that exists for its cleanup to be
# unused. The analyser's default depth would take ten minutes over the tree.
COMPILER_FLAGS = ["-w", "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=40000"]
TIDY = ["clang-tidy-16", "--quiet", *(f"--extra-arg={flag}" for flag in COMPILER_FLAGS)]


def compile_commands(build: Path) -> dict[Path, dict[str, str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {(build / entry["file"]).resolve(): entry for entry in entries}


def inputs_by_object(build: Path) -> dict[str, list[str]]:
    """Ninja prints a paragraph for each object: its name, and then its source and headers."""
    text = subprocess.check_output(["ninja", "-t", "deps"], cwd=build, text=True)
    paragraphs = (paragraph.partition("\n") for paragraph in text.split("\n\n"))
    return {head.partition(":")[0]: names.split() for head, _, names in paragraphs}


def main(build: Path, passed: Path, *files: Path) -> bool:
    commands, inputs = compile_commands(build), inputs_by_object(build)
    version = subprocess.check_output([*TIDY, "--version"]).splitlines()[0]
    settings = version + " ".join(TIDY).encode() + Path(".clang-tidy").read_bytes()

    @cache
    def digest(name: str) -> bytes:
        path = build / name
        return hashlib.sha256(path.read_bytes()).digest() if path.exists() else b""

    def passes(file: Path) -> bool:
        if not (entry := commands.get(file)):
            print(f"{file}: no meson.build names it")
            return False
        names = inputs.get(entry["output"], [])
        facts = settings + entry["command"].encode() + b"".join(map(digest, names))
        mark = passed / hashlib.sha256(facts).hexdigest()
        # The headers of a file that has not been built are unknown.
        if names and mark.exists():
            return True
        result = subprocess.run([*TIDY, "-p", build, file], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="")
            return False
        mark.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return all(list(threads.map(passes, files)))


if __name__ == "__main__":
    sys.exit(not main(*(Path(argument).resolve() for argument in sys.argv[1:])))
