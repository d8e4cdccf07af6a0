"""A seeded part of what `./dev opinfo` checks, and the manual's list of operators."""

import random
from pathlib import Path

import opinfo
import pytest
from ingot._torch import coverage


@pytest.mark.filterwarnings("ignore")
def test_samples_of_operators_agree():
    cases = [case for case in opinfo.CASES if not opinfo.expected_reason(opinfo.name_of(*case))]
    agreed, faults = 0, {}
    for case in random.Random(0).sample(cases, 100):
        outcomes, faults[opinfo.name_of(*case)] = opinfo.check_case(*case, most=1)
        agreed += outcomes["agree"] + outcomes["compiled and agree"]
    assert {name: fault for name, fault in faults.items() if fault} == {}
    assert agreed >= 60


def test_the_manual_lists_the_table():
    manual = Path(__file__).parents[2] / "docs" / "pytorch.md"
    assert manual.read_text().endswith(coverage.table()), "run ./dev operators"
