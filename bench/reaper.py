"""Reaps orphans at once, so that no figure depends on how promptly the host's init does.

libvirt detaches each QEMU, and then waits for it to be reaped before a save returns.
"""

import ctypes
import os
import signal

PR_SET_CHILD_SUBREAPER = 36


def _interrupt(*_: object) -> None:
    """Once: a signal to the whole group arrives a second time, by way of the parent."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise KeyboardInterrupt


def continue_under_reaper() -> None:
    """Returns in a child. The parent reaps, and then exits as the child did."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if not (child := os.fork()):
        signal.signal(signal.SIGTERM, _interrupt)
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    while True:
        pid, status = os.wait()
        if pid == child:
            os._exit(os.waitstatus_to_exitcode(status))
