"""The daemon's route tables, read from its source."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .paths import TOP


class Row(NamedTuple):
    table: str
    method: str
    pattern: str
    operator_only: bool


def read_routes(source: str) -> Iterator[Row]:
    """`source` is a path beneath daemon/front/."""
    text = (TOP / "daemon/front" / source).read_text()
    macros = dict(re.findall(r"#define (\w+) (.*)", text))

    def expand(words: str) -> str:
        parts = re.findall(r'"([^"]*)"|(\w+)', words)
        return "".join(literal or expand(macros[name]) for literal, name in parts)

    for table, rows in re.findall(r"const Route (\w+)\[\] = \{(.*?)\n\};", text, re.DOTALL):
        for method, words, rest in re.findall(r'\{\{"([A-Z]+)",\s*([^}]*)\}([^}]*)', rows):
            yield Row(table, method, expand(words), "OPERATOR" in rest)
