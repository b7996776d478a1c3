"""Standard output and error: a whole line goes out at once, an unfinished one a moment later."""

import io
import sys
import threading
import time
from contextlib import suppress

LINGER_SECONDS = 0.1


class Stream(io.TextIOWrapper):
    unfinished_since = 0.0

    def __init__(self, fd: int) -> None:
        pipe = io.BufferedWriter(io.FileIO(fd, "w", closefd=False))
        super().__init__(pipe, "utf-8", "backslashreplace", line_buffering=True)

    def write(self, text: str, /) -> int:
        count = super().write(text)
        if text.endswith("\n"):
            self.unfinished_since = 0
        elif not self.unfinished_since:
            self.unfinished_since = time.monotonic()
        return count


class Flusher:
    """Works only within its `with` block, so that an idle interpreter uses no CPU."""

    def __init__(self, *streams: Stream) -> None:
        self._streams = streams
        self._active = threading.Event()
        threading.Thread(target=self._run, name="hutch-flusher", daemon=True).start()

    def __enter__(self) -> None:
        self._active.set()

    def __exit__(self, *exception: object) -> None:
        self._active.clear()
        flush()

    def _run(self) -> None:
        while self._active.wait():
            time.sleep(LINGER_SECONDS)
            for stream in self._streams:
                if 0 < stream.unfinished_since < time.monotonic() - LINGER_SECONDS:
                    stream.unfinished_since = 0
                    with suppress(OSError, ValueError):
                        stream.flush()


def install() -> Flusher:
    sys.stdout, sys.stderr = streams = Stream(1), Stream(2)
    return Flusher(*streams)


def flush() -> None:
    """A cell may have closed or replaced either."""
    for stream in sys.stdout, sys.stderr:
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
