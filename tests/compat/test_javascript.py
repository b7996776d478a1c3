"""Runs each file of javascript/ once, under Node's test runner, and reports its cases as ours."""

import re
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest

from .clients import NODE, run

CASES = [
    pytest.param(file, name, id=f"{file.stem}: {name}")
    for file in sorted(Path(__file__).with_name("javascript").glob("*.js"))
    for name in re.findall(r'^test\("(.+?)",', file.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def outcomes(client_env):
    @cache
    def of(file):
        result = run([NODE, "--test-reporter=junit", file], client_env)
        assert result.stdout, result.stderr
        report = ElementTree.fromstring(result.stdout)
        cases = {case.get("name"): case for case in report.iter("testcase")}
        if report.find(".//failure") is None:
            assert result.returncode == 0, result.stdout
        assert len(cases) == sum(case.values[0] == file for case in CASES), result.stdout
        return cases

    return of


@pytest.mark.parametrize(("file", "name"), CASES)
def test_node(outcomes, file, name):
    for problem in outcomes(file)[name]:
        pytest.fail(problem.text or problem.tag, pytrace=False)
