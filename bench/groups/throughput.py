"""Files and a command's output, beside the raw transport in the same direction."""

from collections.abc import Iterator

from harness.stream import MEDIA_TYPE

from ..baselines.wire import open_wire
from ..client import Client, request
from ..figure import MB, Figure, Series, Target
from ..rig import Rig

SIZE = 32 * MB
FILE = "data"


def _rate_up(client: Client, prepared: bytes) -> float:
    reply = client.time(prepared)
    assert reply.json["size"] == SIZE, reply
    return SIZE / reply.seconds


def _rate_down(client: Client, prepared: bytes) -> float:
    reply = client.time(prepared)
    assert len(reply.body) >= SIZE, reply.body[-200:]
    return SIZE / reply.seconds


def measure(rig: Rig) -> Iterator[Figure]:
    data = bytes(range(256)) * (SIZE // 256)
    room = memoryview(bytearray(SIZE))
    with open_wire(rig.baseline()) as wire, Client(rig.daemon, room=2 * SIZE) as client:
        route = rig.create().route
        upload = request("PUT", f"{route}/file", data, path=FILE)
        download = request("GET", f"{route}/file", path=FILE)
        output = request("POST", f"{route}/exec", {"argv": ["cat", FILE]}, accept=MEDIA_TYPE)
        raw_up, uploads, raw_down, downloads, outputs = rig.interleave(
            lambda: SIZE / wire.time(data, room[:1]),
            lambda: _rate_up(client, upload),
            lambda: SIZE / wire.time(b"", room),
            lambda: _rate_down(client, download),
            lambda: _rate_down(client, output),
            seconds=4,
        )
    inward = Series("the raw transport, to the guest", raw_up)
    outward = Series("the raw transport, from the guest", raw_down)
    for measured, baseline in (
        (Series("writing a file", uploads), inward),
        (Series("reading a file", downloads), outward),
        (Series("a command's output", outputs), outward),
    ):
        yield Figure(measured, baseline, "bytes per second", Target("reaches", 0.8))
