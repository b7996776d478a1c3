"""Runs as root inside a `base` guest, and abuses the link or the agent: hostile_guest.py ACTION."""

import ctypes
import os
import random
import select
import struct
import sys
import time

SYS_PIDFD_GETFD = 438
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207
OPEN, DATA, END, CREDIT, CLOSE = 1, 3, 4, 5, 6

libc = ctypes.CDLL(None, use_errno=True)


def steal_link():
    targets = {int(fd): os.readlink(f"/proc/1/fd/{fd}") for fd in os.listdir("/proc/1/fd")}
    ports = [fd for fd, target in targets.items() if "vport" in target]
    sockets = [fd for fd, target in targets.items() if target.startswith("socket:")]
    # On vsock the link is the socket that was accepted last.
    link = libc.syscall(SYS_PIDFD_GETFD, os.pidfd_open(1), max(ports or sockets), 0)
    assert link >= 0, os.strerror(ctypes.get_errno())
    return link


def silence_agent():
    for thread in map(int, os.listdir("/proc/1/task")):
        libc.ptrace(PTRACE_SEIZE, thread, 0, 0)
        libc.ptrace(PTRACE_INTERRUPT, thread, 0, 0)


def frame(stream, kind, payload=b""):
    return struct.pack(">IIBB", len(payload), stream, 0, kind) + payload + b"\0"


# What each action sends, over and over. Stream 1 is the one that carries this program's output.
NOISE = {
    "silence": b"",
    "garbage": random.Random(1).randbytes(65536),
    "huge-frame": struct.pack(">IIBB", 2**32 - 1, 1, 0, DATA) + bytes(65536),
    "data-flood": frame(1, DATA, bytes(65536)),
    "credit-flood": frame(1, CREDIT, struct.pack(">I", 1 << 20)),
    "stream-flood": b"".join(frame(n, OPEN, b'{"op": "x"}') for n in range(2, 20000, 2)),
}


def send(link, data):
    while data:
        select.select([], [link], [])
        data = data[os.write(link, data) :]


def main(action):
    link = steal_link()
    print("ready", flush=True)
    # The host makes this file once it has seen the line above.
    while not os.path.exists("/tmp/go"):
        time.sleep(0.01)
    time.sleep(0.2)
    silence_agent()
    if action == "replay":
        with open("/tmp/frames", "rb") as frames:
            send(link, frames.read())
    while noise := NOISE.get(action):
        send(link, noise)
    time.sleep(1000)


if __name__ == "__main__":
    main(sys.argv[1])
