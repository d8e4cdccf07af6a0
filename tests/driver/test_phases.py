"""Every pass over Graph IR is tested alone, by a FileCheck case (tests/helpers/filecheck.py)."""

import itertools

import pytest

from tests.helpers import filecheck
from tests.helpers.command import error_of, output_of
from tests.helpers.paths import TESTS


def last_pass_of(case):
    """Any earlier passes only prepare the input of the one that a case tests."""
    names = [name for flag, name in itertools.pairwise(filecheck.arguments_of(case)) if flag == "--pass"]
    return names[-1] if names else None


# The lower precisions add passes to a target's list.
@pytest.mark.parametrize(("target", "precision"), [("x86-64-v4+avx512bf16", "bf16"), ("opencl", "f16")])
def test_every_pass_has_a_case(target, precision):
    cases = list(filter(filecheck.is_case, TESTS.rglob("*.graph")))
    program = TESTS / "transform/simplify/dead_code.graph"
    refusal = error_of(f"show {program} --target {target} --precision {precision} --pass nonesuch")
    passes = set(refusal.strip().partition("; it has ")[2].split(", "))
    assert {"dead-code", "fuse"} < passes
    assert not passes - set(map(last_pass_of, cases))


def test_disabling_a_pass_disables_its_reduced_form():
    program = TESTS / "driver/simplify_algebra.graph"
    assert "negate(" in output_of(f"show {program} --stage optimized --disable simplify")
    assert "negate(" not in output_of(f"show {program} --stage optimized")
