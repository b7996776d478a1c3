"""Connects to a baseline's guest, over the transport that hutchd picked."""

import random
import socket
import time

from harness.wait import WAIT_TIMEOUT

from ..client import set_timeouts
from .machine import Place

VSOCK_PORT = 1024
FIRST_DIAL, LONGEST_DIAL = 0.004, 0.512


def _connect_vsock(cid: int, timeout: float) -> socket.socket:
    """The agent accepts only a port that takes privilege to bind."""
    connection = socket.socket(socket.AF_VSOCK)
    try:
        connection.settimeout(timeout)
        connection.bind((socket.VMADDR_CID_ANY, random.randrange(1, VSOCK_PORT)))
        connection.connect((cid, VSOCK_PORT))
    except OSError:
        connection.close()
        raise
    return connection


def dial(place: Place, transport: str) -> socket.socket:
    if transport == "serial":
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(place.link_socket))
        return set_timeouts(connection)

    # As hutchd does: a guest that has not yet learnt its address does not even refuse.
    deadline, timeout = time.monotonic() + WAIT_TIMEOUT, FIRST_DIAL
    while time.monotonic() < deadline:
        try:
            return set_timeouts(_connect_vsock(place.cid, timeout))
        except TimeoutError:
            timeout = min(timeout * 2, LONGEST_DIAL)
        except OSError:
            time.sleep(0.001)
    raise TimeoutError("the baseline's guest does not listen on vsock")
