"""Runs the cells that come over the channel."""

import os
import random
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import libraries, streams
from .channel import Channel, Message
from .shell import Shell


def reseed() -> None:
    random.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if ssl := sys.modules.get("ssl"):
        ssl.RAND_add(os.urandom(32), 32)


@contextmanager
def variables(lasting: dict[str, str], passing: dict[str, str]) -> Iterator[None]:
    os.environ.update(lasting)
    before = {name: os.environ.get(name) for name in passing}
    os.environ.update(passing)
    time.tzset()
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def run(shell: Shell, channel: Channel, cell: Message) -> None:
    if cell["reseed"]:
        reseed()
    shell.execution_count = cell["count"]
    with variables(cell["env"], cell["cell_env"]), suppress(KeyboardInterrupt):
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            channel.send(type="started")
            shell.run_cell(cell["code"], store_history=cell["count"] > 0)
        finally:
            # Not SIG_IGN, which children would inherit.
            signal.signal(signal.SIGINT, lambda number, frame: None)


def main() -> None:
    channel = Channel()
    flusher = streams.install()
    shell = Shell.create(channel)
    libraries.adapt_when_imported()
    sys.argv = [""]
    sys.path.insert(0, "")
    driver = os.getpid()
    for cell in channel:
        with flusher:
            run(shell, channel, cell)
        if os.getpid() != driver:
            os._exit(0)  # a fork that ran to the end of the cell
        channel.send(type="done")


main()
