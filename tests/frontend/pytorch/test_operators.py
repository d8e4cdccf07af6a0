"""A seeded part of what `./dev check opinfo` checks, and the manual's list of operators."""

import random

import pytest
import torch
from ingot._torch import coverage, graph, table

from tests.frontend.pytorch import opinfo
from tests.helpers.paths import ROOT


@pytest.mark.filterwarnings("ignore")
def test_samples_of_operators_agree():
    cases = [case for case in opinfo.CASES if not opinfo.expected_reason(opinfo.name_of(*case))]
    agreed, faults = 0, {}
    for case in random.Random(0).sample(cases, 40):
        outcomes, faults[opinfo.name_of(*case)] = opinfo.check_case(*case, most=1)
        agreed += outcomes["agree"] + outcomes["compiled and agree"]
    assert {name: fault for name, fault in faults.items() if fault} == {}
    assert agreed >= 20


def test_core_aten_is_covered():
    names = [
        name.removeprefix("aten::").partition(".")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    ]
    every = [getattr(getattr(torch.ops.aten, name), overload or "default") for name, _, overload in names]
    # Functionalization replaces those that write to an argument.
    core = [op for op in every if torch.Tag.core in op.tags and not op._schema.is_mutable]
    entries = table.ENTRIES | table.COMPLEX_ENTRIES
    lacking = {
        op._opname for op in core if not table.find_entry(op, entries) and op not in graph.decompositions()
    }
    assert len(core) > 180
    assert lacking == set()


def test_the_manual_lists_the_table():
    manual = ROOT / "docs/reference/pytorch.md"
    assert manual.read_text().endswith(coverage.table()), "run ./dev operators"
