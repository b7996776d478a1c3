"""Prints figures for a terminal, for the manual, or for a program."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from .figure import KB, MB, Figure

Conditions = Mapping[str, object]

HEADINGS = ["measurement", "median", "baseline", "median", "ratio", "target", "verdict"]


def _quantity(value: float, unit: str) -> str:
    if unit == "seconds":
        return f"{value * 1000:,.1f} ms"
    return f"{value / MB:,.1f} MB" if value >= MB else f"{value / KB:,.0f} KB"


def _ratio_and_target(figure: Figure) -> tuple[str, str]:
    bound = figure.target.bound
    match figure.target.kind:
        case "faster":
            return f"{1 / figure.ratio:,.1f}x as fast", f"at least {bound:g}x"
        case "within":
            return f"{figure.ratio:.2f}x", f"at most {bound:g}x"
        case "under":
            return f"{figure.ratio:.2f}x", f"under {_quantity(bound, figure.unit)}"


def _row(figure: Figure) -> list[str]:
    return [
        figure.measured.name,
        _quantity(figure.measured.median, figure.unit),
        figure.baseline.name,
        _quantity(figure.baseline.median, figure.unit),
        *_ratio_and_target(figure),
        "met" if figure.met else "MISSED",
    ]


def _caption(conditions: Conditions) -> str:
    return (
        "Accelerator: {accelerator}. Link: {transport}. Template: {template}. Rounds: {rounds}.\n"
        "Host: {cpu}, {cores} cores, QEMU {qemu_version}, load {load:.2f} at the start.\n"
    ).format_map(conditions)


def as_text(conditions: Conditions, figures: Sequence[Figure]) -> str:
    rows = [HEADINGS, *map(_row, figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([_caption(conditions), *lines])


def as_markdown(conditions: Conditions, figures: Sequence[Figure]) -> str:
    heading, *lines = [f"| {' | '.join(row)} |" for row in [HEADINGS, *map(_row, figures)]]
    return "\n".join([_caption(conditions), heading, "|---" * len(HEADINGS) + "|", *lines])


def as_json(conditions: Conditions, figures: Sequence[Figure]) -> str:
    entries = [{**asdict(figure), "ratio": figure.ratio, "met": figure.met} for figure in figures]
    return json.dumps({**conditions, "figures": entries}, indent=2)
