"""Draws every figure on one scale: as a multiple of its baseline's median."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Picture
from matplotlib.lines import Line2D

from .figure import PERCENTILES, Figure, Series
from .report import Results, caption, quantity, ratio_and_target

MET, MISSED, BASELINE, TARGET = "#0072b2", "#d55e00", "#909090", "black"
MARKERS = dict(zip(PERCENTILES, "o|x", strict=True))
INCHES_PER_ROW = 0.36


def _draw_row(axes: Axes, row: int, figure: Figure) -> None:
    scale = figure.percentile(figure.baseline, 50)
    colour = MET if figure.met else MISSED

    def draw(series: Series, height: float, colour: str) -> None:
        values = [figure.percentile(series, percent) / scale for percent in PERCENTILES]
        axes.plot(values, [height] * len(values), color=colour, linewidth=1)
        for value, marker in zip(values, MARKERS.values(), strict=True):
            axes.plot(value, height, marker, color=colour, markersize=5)

    def write(x: float, text: str, **style: str) -> None:
        axes.text(x, row, text, transform=axes.get_yaxis_transform(), va="center", size=8, **style)

    if row % 2 == 0:
        axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0)
    draw(figure.measured, row - 0.18, colour)
    draw(figure.baseline, row + 0.18, BASELINE)
    axes.vlines(figure.limit / scale, row - 0.42, row + 0.42, color=TARGET, linewidth=1.5)

    launcher = f" ({figure.launcher})" if figure.launcher else ""
    median = quantity(figure.percentile(figure.measured, 50), figure.unit)
    write(-0.01, f"{figure.measured.name}{launcher}\nvs. {figure.baseline.name}", ha="right")
    write(1.01, f"{median}\n{quantity(scale, figure.unit)}")
    write(1.14, "\n".join(ratio_and_target(figure)), color=colour)


def _legend() -> list[Line2D]:
    colours = {"met": MET, "missed": MISSED, "baseline": BASELINE}
    markers = {f"p{percent}": marker for percent, marker in MARKERS.items()}
    return [
        *(Line2D([], [], color=colour, label=label) for label, colour in colours.items()),
        *(Line2D([], [], color="grey", ls="", marker=it, label=p) for p, it in markers.items()),
        Line2D([], [], color=TARGET, ls="", marker="|", ms=14, mew=1.5, label="target"),
    ]


def draw(results: Results, path: Path) -> None:
    rows = len(results.figures)
    picture = Picture(figsize=(6.5, INCHES_PER_ROW * rows))
    axes = picture.add_axes((0, 0, 1, 1))
    for row, figure in enumerate(results.figures):
        _draw_row(axes, row, figure)
    axes.set(xscale="log", ylim=(rows - 0.5, -0.5), yticks=[])
    axes.set_xlabel("times the baseline's p50; further left is better, except for rates")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    axes.grid(axis="x", color="#dddddd")
    axes.set_title(caption(results), size=9, pad=28)
    axes.legend(
        handles=_legend(), ncol=7, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=8
    ).set_frame_on(False)
    picture.savefig(path, dpi=110, bbox_inches="tight")
