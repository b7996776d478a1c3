"""QEMU's options, which both launchers' descriptions of a machine hold."""

import re

# An option's name, and its value if it has one.
Option = list[str]


def split(words: list[str]) -> list[Option]:
    starts = [index for index, word in enumerate(words) if word.startswith("-")]
    return [words[start:end] for start, end in zip(starts, [*starts[1:], len(words)], strict=True)]


def without_snapshot(options: list[Option]) -> list[Option]:
    """Leaves a machine with ordinary memory, which waits for no state."""
    return [
        [re.sub(r"memory-backend=mem,|,memory-backend=mem", "", word) for word in option]
        for option in options
        if option[0] != "-incoming" and "memory-backend-file" not in option[-1]
    ]
