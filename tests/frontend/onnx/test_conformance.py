"""The onnx package's own tests, on the compiled CPU target, against the list of expected failures."""

import os
import re

import pytest

from tests.helpers.conformance import EXPECTED_FAILURES, PATTERNS, SUITES, is_listed, run_suites
from tests.helpers.paths import ROOT


@pytest.fixture(scope="module")
def outcomes():
    return run_suites(os.environ.get("INGOT_TEST_DEVICE", "cpu"))


@pytest.mark.parametrize("suite", SUITES)
def test_only_the_listed_tests_fail(outcomes, suite):
    surprises = [
        f"{name}: {outcome.error or 'passes, but is listed as failing'}"
        for (kind, name), outcome in outcomes.items()
        if kind == suite and bool(outcome.error) != is_listed(name)
    ]
    assert not surprises, "\n".join(surprises)


def test_every_listed_failure_is_a_test_and_has_a_reason(outcomes):
    assert all(failure["reason"] for failure in EXPECTED_FAILURES)
    assert not [each for each in PATTERNS if not any(re.fullmatch(each, name) for _, name in outcomes)]


@pytest.mark.parametrize("suite", SUITES)
def test_the_manual_has_the_counts(outcomes, suite):
    results = [outcome for (kind, _), outcome in outcomes.items() if kind == suite]
    failed = sum(bool(outcome.error) for outcome in results)
    given = sum(outcome.was_given_axes for outcome in results)
    row = f"| {suite} | {len(results)} | {len(results) - failed - given} | {given} | {failed} |"
    assert row in (ROOT / "docs/reference/onnx.md").read_text().splitlines(), row
