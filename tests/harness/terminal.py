"""Runs the client on a pseudo-terminal, as a person would."""

import fcntl
import os
import select
import subprocess
import termios
from collections.abc import Iterator
from contextlib import contextmanager

from .cli import Cli
from .wait import WAIT_TIMEOUT


class Terminal:
    def __init__(self, master: int, process: "subprocess.Popen[bytes]") -> None:
        self.master = master
        self.process = process
        self.unread = b""

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self.master, (rows, columns))

    def expect(self, text: str) -> str:
        """Consumes the screen up to `text`, and returns what came before it."""
        while text.encode() not in self.unread:
            if not select.select([self.master], [], [], WAIT_TIMEOUT)[0]:
                raise TimeoutError(f"no {text!r} on the terminal, which shows {self.unread!r}")
            self.unread += os.read(self.master, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode(errors="replace")

    def wait(self) -> int:
        return self.process.wait(WAIT_TIMEOUT)


@contextmanager
def on_terminal(cli: Cli, *args: object, rows: int = 24, columns: int = 80) -> Iterator[Terminal]:
    master, slave = os.openpty()
    termios.tcsetwinsize(master, (rows, columns))
    try:
        with cli.spawn(
            *args,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        ) as process:
            yield Terminal(master, process)
    finally:
        os.close(master)
        os.close(slave)
