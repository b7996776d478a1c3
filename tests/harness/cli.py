"""Runs the command-line client."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from .api import TIMEOUT, Json
from .paths import HUTCH


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode().strip()


class Cli:
    """The client is always given a socket, so it never starts a daemon of its own."""

    program: Sequence[Path | str] = (HUTCH,)

    def __init__(self, socket_path: Path) -> None:
        self.env = {key: v for key, v in os.environ.items() if not key.startswith("HUTCH_")}
        self.env["HUTCH_SOCKET"] = str(socket_path)

    def __call__(self, *args: object, stdin: bytes | None = None, **options: Any) -> Result:
        source = DEVNULL if stdin is None else PIPE
        with self.spawn(*args, stdin=source, **options) as process:
            stdout, stderr = process.communicate(stdin, TIMEOUT)
        return Result(process.returncode, stdout, stderr.decode(errors="replace"))

    def ok(self, *args: object, **options: Any) -> str:
        """Returns the stripped standard output of a command that must succeed."""
        result = self(*args, **options)
        assert result.status == 0, f"{args} gave {result}"
        return result.text

    def json(self, *args: object) -> Json:
        return json.loads(self.ok(*args))

    @contextmanager
    def spawn(self, *args: object, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        """Takes Popen's options. A client that outlasts the block is killed."""
        options = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, "env": self.env, **options}
        with subprocess.Popen([*self.program, *map(str, args)], **options) as process:
            try:
                yield process
            finally:
                process.kill()
