"""Modules in version 1 of the format, for OpenCL and with data types, that every later Ingot must run."""

import platform

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import assert_same
from tests.helpers.paths import TESTS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="its host code is for x86-64")

STORED = TESTS / "runtime/stored/version1-opencl.ingot"
X = np.array([[1, 0], [0, 1], [2, -1]], "f")


@pytest.mark.parametrize(("column", "flag", "expected"), [(0, False, [1, 4, -2]), (2, True, [6, 12, 0])])
@pytest.mark.parametrize("rows", [3, 1])
def test_the_one_for_opencl_runs(column, flag, expected, rows):
    chosen, same = ingot.load(STORED)(X[:rows], np.array([column]), np.array(flag))
    assert_same(chosen, np.array(expected, "f")[:rows, None])
    assert_same(same, X[:rows])


def test_its_kernel_reports_a_failed_check():
    with pytest.raises(ingot.Error, match="an index is out of range"):
        ingot.load(STORED)(X, np.array([3]), np.array(False))


def test_the_one_with_data_types_runs():
    tree = ingot.Data("Node", X[2], [ingot.Data("Node", X[:, 0], [])])
    items, scale = ingot.load(STORED.with_name("version1-data.ingot"))(tree, 2.0)
    assert ([item.tolist() for item in items], scale) == ([[4, -2], [2, 0, 4]], 2)
