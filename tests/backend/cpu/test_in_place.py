"""Products that read their second operand where it is."""

import pytest

from tests.helpers.onnx_models import assert_agrees, integers, parse


# A register tile takes 15, 31, 47 or 79 rows, and inner products take the others.
@pytest.mark.parametrize("rows", [3, 15, 31, 33, 47, 79])
def test_a_product_by_a_transposed_input(rows):
    text = f"g (float[{rows}, 387] x, float[401, 387] w) => (y) {{ t = Transpose(w) y = MatMul(x, t) }}"
    feed = {"x": integers(rows, 387, dtype="f"), "w": integers(401, 387, dtype="f")}
    assert_agrees(parse(text), "cpu", feed)


def test_a_product_of_any_rows_by_a_transposed_input():
    text = "g (float[n, 387] x, float[401, 387] w) => (y) { t = Transpose(w) y = MatMul(x, t) }"
    w = integers(401, 387, dtype="f")
    assert_agrees(parse(text), "cpu", *({"x": integers(n, 387, dtype="f"), "w": w} for n in (0, 1, 70)))
