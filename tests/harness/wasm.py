"""Assembles small Wasm modules, since the tests have no compiler for them."""

from collections.abc import Mapping

I32, I64 = b"\x7f", b"\x7e"

# The parameters of the WASI calls that tests use. All but proc_exit return an i32.
WASI = {
    "args_sizes_get": I32 * 2,
    "args_get": I32 * 2,
    "environ_sizes_get": I32 * 2,
    "environ_get": I32 * 2,
    "clock_time_get": I32 + I64 + I32,
    "random_get": I32 * 2,
    "fd_read": I32 * 4,
    "fd_write": I32 * 4,
    "poll_oneoff": I32 * 4,
    "proc_exit": I32,
}


def number(value: int) -> bytes:
    """In LEB128, in a form that is the same with and without a sign."""
    return bytes([value]) if value < 64 else bytes([value & 127 | 128]) + number(value >> 7)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def section(kind: int, *items: bytes) -> bytes:
    return bytes([kind]) + sized(number(len(items)) + b"".join(items))


def padding(size: int) -> bytes:
    """A custom section, which may follow any module."""
    return b"\0" + sized(sized(b"padding") + bytes(size))


def call(name: str, *values: int) -> bytes:
    """Drops the result."""
    kinds = (b"\x42" if kind == I64[0] else b"\x41" for kind in WASI[name])
    pushes = b"".join(kind + number(value) for kind, value in zip(kinds, values, strict=True))
    return pushes + b"\x10" + number(list(WASI).index(name)) + b"\x1a" * (name != "proc_exit")


def command(*steps: bytes, data: Mapping[int, bytes]) -> bytes:
    """A WASI command with one page of memory, which starts with `data` at those addresses."""
    types = [
        b"\x60" + sized(parameters) + sized(I32 * (name != "proc_exit"))
        for name, parameters in WASI.items()
    ]
    imports = [
        sized(b"wasi_snapshot_preview1") + sized(name.encode()) + b"\0" + number(index)
        for index, name in enumerate(WASI)
    ]
    start = number(len(WASI))
    return b"".join(
        [
            b"\0asm\1\0\0\0",
            section(1, *types, b"\x60\0\0"),
            section(2, *imports),
            section(3, start),
            section(5, b"\0\1"),
            section(7, sized(b"memory") + b"\2\0", sized(b"_start") + b"\0" + start),
            section(10, sized(b"\0" + b"".join(steps) + b"\x0b")),
            section(11, *(b"\0\x41" + number(at) + b"\x0b" + sized(data[at]) for at in data)),
        ]
    )
