"""Each of TOSA's operators against NumPy. test_against_tools.py checks those formulas in turn."""

import ingot
import pytest

from tests.frontend.tosa.cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.operator)
def test_operator(case, tmp_path):
    path = tmp_path / "case.mlir"
    path.write_text(case.text())
    model = ingot.compile(path)
    case.check(model.run({f"arg{i}": x for i, x in enumerate(case.inputs)}).values())
