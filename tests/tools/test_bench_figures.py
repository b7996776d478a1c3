"""The benchmarks' arithmetic: percentiles, verdicts, and how they are reported."""

import json

import pytest

from bench.figure import MB, Figure, Series, Target
from bench.report import Failure, Results, as_json, as_markdown, as_text

CONDITIONS = {
    "accelerator": "tcg",
    "transport": "serial",
    "template": "base",
    "rounds": 3,
    "cpu": "a CPU",
    "cores": 2,
    "qemu_version": "10.0.2",
    "load": 0.0,
}


def figure(measured, baseline=(1,), target=("within", 1), unit="seconds"):
    return Figure(Series("ours", measured), Series("theirs", baseline), unit, Target(*target))


def spread(figure):
    return [figure.percentile(figure.measured, percent) for percent in (50, 95, 99)]


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (range(100, -1, -1), [50, 95, 99]),
        ([10, 20], [15, 19.5, 19.9]),
        ([7], [7, 7, 7]),
    ],
)
def test_percentiles_lie_between_the_samples_in_any_order(samples, expected):
    assert spread(figure(samples)) == pytest.approx(expected)


@pytest.mark.parametrize("unit", ["per second", "bytes per second"])
def test_a_rates_high_percentiles_are_its_slow_samples(unit):
    assert spread(figure(range(101), unit=unit)) == pytest.approx([50, 5, 1])


@pytest.mark.parametrize(
    ("target", "meets", "misses"),
    [
        (("faster", 4), 2, 2.1),
        (("within", 1.5), 12, 12.1),
        (("reaches", 0.75), 6, 5.9),
        (("under", 3), 2.9, 3),
    ],
)
def test_each_kind_of_target_is_met_up_to_its_bound(target, meets, misses):
    assert figure([meets], [8], target).met
    assert not figure([misses], [8], target).met


def test_a_target_at_p99_compares_the_two_tails():
    ours, theirs = [2] * 97 + [60] * 4, [1] * 97 + [5] * 4
    assert figure(ours, theirs, ("within", 10)).met
    tails = figure(ours, theirs, ("within", 10, 99))
    assert tails.ratio == pytest.approx(12)
    assert not tails.met


def test_a_failed_group_fails_the_run_and_is_named_beside_the_others_figures():
    results = Results(CONDITIONS, [figure([1])])
    assert results.passed
    results.failures.append(Failure("fork", "direct", "it broke"))
    assert not results.passed
    for page in (as_text(results), as_markdown(results)):
        assert "ours" in page
        assert "FAILED: fork (direct): it broke" in page


def test_the_table_names_the_accelerator_and_gives_counts_and_percentiles():
    rates = figure([MB, 2 * MB, 3 * MB], [4 * MB], ("reaches", 0.8), "bytes per second")
    page = " ".join(as_text(Results(CONDITIONS, [rates])).split())
    assert "Accelerator: tcg." in page
    assert "ours 3 2.0 MB/s 1.1 MB/s 1.0 MB/s 50% at least 80% MISSED vs. theirs 1 4.0 MB/s" in page


def test_json_has_the_conditions_every_sample_and_the_verdict():
    document = json.loads(as_json(Results(CONDITIONS, [figure([2, 2], [4], ("faster", 2))])))
    (entry,) = document["figures"]
    assert document["accelerator"] == "tcg"
    assert entry["measured"] == {"name": "ours", "samples": [2, 2], "p50": 2, "p95": 2, "p99": 2}
    assert entry["target"] == {"kind": "faster", "bound": 2, "percentile": 50}
    assert (entry["unit"], entry["ratio"], entry["met"]) == ("seconds", 0.5, True)
