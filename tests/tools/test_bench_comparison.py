"""The verdicts and the table of `bench/run --against`."""

import json
from pathlib import Path

import pytest

from bench.compare import Build, Comparison
from bench.figure import Figure, Series, Target
from bench.report import Failure, Results, as_json


def build(*turns, unit="seconds", name="ours", failures=()):
    made = Build(Path("/checkout"))
    for samples in turns:
        series = Series(name, samples), Series("theirs", [1])
        figures = [Figure(*series, unit, Target("within", n), "exec") for n in (2, 3)]
        made.add(json.loads(as_json(Results({}, figures, list(failures)))))
    return made


@pytest.mark.parametrize(
    ("unit", "after", "passes"),
    [
        ("seconds", 104, True),
        ("seconds", 106, False),
        ("seconds", 50, True),
        ("per second", 96, True),
        ("per second", 94, False),
        ("per second", 200, True),
    ],
)
def test_a_figure_may_get_five_percent_worse_and_no_more(unit, after, passes):
    comparison = Comparison(build([100], unit=unit), build([after], unit=unit))
    assert comparison.passed == passes
    assert ("WORSE" in comparison.as_text()) != passes


def test_a_row_has_the_medians_of_all_turns_and_the_range_of_their_changes():
    _, row = Comparison(build([1, 1], [2]), build([2, 2], [1])).as_text().splitlines()
    expected = "any exec: ours 1,000.0 ms 2,000.0 ms +100.0% -50% to +100% +0.0% WORSE"
    assert " ".join(row.split()) == expected


def test_a_failed_group_and_a_figure_without_a_counterpart_are_named():
    failed = build([1], name="new", failures=[Failure("fork", "direct", "it broke")])
    comparison = Comparison(build([1]), failed)
    assert not comparison.passed
    assert "Only in /checkout: exec: new" in comparison.as_text()
    assert "FAILED in /checkout: fork (direct): it broke" in comparison.as_text()
