"""tidy.py BUILD-DIR MEMORY-DIR FILE...: runs clang-tidy on the files that it has not yet passed.

A pass is remembered by a hash of all that decides it: the program, its settings, the compiler's
flags, and the file after preprocessing, with its comments and macros.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Compiler warnings are left to gcc, since clang takes a variable that exists for its cleanup to be
# unused. The analyser's default depth would take ten minutes over the tree.
COMPILER_FLAGS = ["-w", "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=40000"]
TIDY = ["clang-tidy-16", "--quiet", *(f"--extra-arg={flag}" for flag in COMPILER_FLAGS)]


def compile_commands(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {(build / entry["file"]).resolve(): shlex.split(entry["command"]) for entry in entries}


def fingerprint(build: Path, command: list[str], file: Path, settings: bytes) -> str:
    flags = command[: command.index("-MD")]
    source = os.path.relpath(file, build)
    text = subprocess.check_output(
        [*flags, "-E", "-C", "-dD", "-fno-working-directory", source], cwd=build
    )
    return hashlib.sha256(settings + " ".join(flags).encode() + text).hexdigest()


def main(build: Path, memory: Path, *files: Path) -> bool:
    commands = compile_commands(build)
    version = subprocess.check_output([*TIDY, "--version"]).splitlines()[0]
    settings = version + " ".join(TIDY).encode() + Path(".clang-tidy").read_bytes()

    def passes(file: Path) -> bool:
        if file not in commands:
            print(f"{file}: no meson.build names it")
            return False
        mark = memory / fingerprint(build, commands[file], file, settings)
        if mark.exists():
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
