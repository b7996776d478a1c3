"""Connects to a baseline's guest, over the transport that hutchd picked."""

import random
import socket
import time

from harness.wait import PATIENCE

from ..client import be_patient
from .machine import Place

VSOCK_PORT = 1024


def _connect_vsock(cid: int, timeout: float) -> socket.socket | None:
    """The agent accepts only a port that takes privilege to bind."""
    connection = socket.socket(socket.AF_VSOCK)
    try:
        connection.settimeout(timeout)
        connection.bind((socket.VMADDR_CID_ANY, random.randrange(1, VSOCK_PORT)))
        connection.connect((cid, VSOCK_PORT))
    except OSError:
        connection.close()
        return None
    return connection


def dial(place: Place, transport: str) -> socket.socket:
    if transport == "serial":
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(place.link_socket))
        return be_patient(connection)

    # A guest that has not yet learnt its address does not even refuse. A long wait for that
    # attempt would pad the baseline, so each is a small part of the time so far.
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < PATIENCE:
        if connected := _connect_vsock(place.cid, max(0.002, elapsed / 20)):
            return be_patient(connected)
        time.sleep(0.001)
    raise TimeoutError("the baseline's guest does not listen on vsock")
