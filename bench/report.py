"""Prints a run's results for a terminal, for the manual, or for a program."""

import json
from dataclasses import asdict, dataclass, field

from .figure import KB, MB, PERCENTILES, Figure, Series, Unit

HEADINGS = [
    "launcher",
    "measurement",
    "samples",
    *(f"p{percent}" for percent in PERCENTILES),
    "ratio",
    "target",
    "verdict",
]


@dataclass(frozen=True)
class Failure:
    group: str
    launcher: str
    error: str


@dataclass
class Results:
    conditions: dict[str, object] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.failures and all(figure.met for figure in self.figures)


def quantity(value: float, unit: Unit) -> str:
    match unit:
        case "seconds":
            return f"{value * 1000:,.{3 if value < 0.001 else 2 if value < 0.01 else 1}f} ms"
        case "bytes":
            return f"{value / MB:,.1f} MB" if value >= MB else f"{value / KB:,.0f} KB"
        case "cores":
            return f"{value:.1%}"
        case "per second":
            return f"{value:,.1f}/s"
        case "bytes per second":
            return f"{value / MB:,.1f} MB/s"


def ratio_and_target(figure: Figure) -> tuple[str, str]:
    bound, percentile = figure.target.bound, figure.target.percentile
    where = "" if percentile == 50 else f" at p{percentile}"
    match figure.target.kind:
        case "faster":
            return f"{1 / figure.ratio:,.1f}x as fast", f"at least {bound:g}x{where}"
        case "within":
            return f"{figure.ratio:.2f}x", f"at most {bound:g}x{where}"
        case "reaches":
            return f"{figure.ratio:.0%}", f"at least {bound:.0%}{where}"
        case "under":
            return f"{figure.ratio:.2f}x", f"under {quantity(bound, figure.unit)}{where}"


def in_brief(figure: Figure) -> str:
    median = quantity(figure.percentile(figure.measured, 50), figure.unit)
    return f"{figure.measured.name}: {median}, {', target '.join(ratio_and_target(figure))}"


def caption(results: Results) -> str:
    lines = [
        "Accelerator: {accelerator}. Link: {transport}. Template: {template}. Rounds: {rounds}.",
        "Host: {cpu}, {cores} cores, QEMU {qemu_version}, load {load:.2f} at the start.",
    ]
    if results.conditions["accelerator"] == "tcg":
        lines.append("Guests were emulated, so absolute times say little about KVM.")
    return "\n".join(lines).format_map(results.conditions)


def _spread(figure: Figure, series: Series) -> list[str]:
    values = [figure.percentile(series, percent) for percent in PERCENTILES]
    return [str(len(series.samples)), *(quantity(value, figure.unit) for value in values)]


def _rows(results: Results) -> list[list[str]]:
    """Each measurement, with its baseline beneath it."""
    rows = []
    for figure in results.figures:
        measured, baseline = figure.measured, figure.baseline
        verdict = [*ratio_and_target(figure), "met" if figure.met else "MISSED"]
        rows += [
            [figure.launcher or "any", measured.name, *_spread(figure, measured), *verdict],
            ["", f"  vs. {baseline.name}", *_spread(figure, baseline), "", "", ""],
        ]
    return rows


def _page(results: Results, table: list[str]) -> str:
    failures = [f"\nFAILED: {it.group} ({it.launcher}): {it.error}" for it in results.failures]
    return "\n".join([caption(results), "", *table, *failures])


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def as_text(results: Results) -> str:
    return _page(results, aligned([HEADINGS, *_rows(results)]))


def as_markdown(results: Results) -> str:
    rows = [HEADINGS, ["---"] * len(HEADINGS), *_rows(results)]
    return _page(results, [f"| {' | '.join(map(str.strip, row))} |" for row in rows])


def _describe(figure: Figure) -> dict[str, object]:
    entry = asdict(figure)
    for side, series in (("measured", figure.measured), ("baseline", figure.baseline)):
        entry[side] |= {f"p{it}": figure.percentile(series, it) for it in PERCENTILES}
    return {**entry, "ratio": figure.ratio, "met": figure.met}


def as_json(results: Results) -> str:
    figures = [_describe(figure) for figure in results.figures]
    failures = [asdict(failure) for failure in results.failures]
    return json.dumps({**results.conditions, "figures": figures, "failures": failures}, indent=2)
