"""Products that read their second operand where it is."""

import pytest

from tests.helpers.onnx_models import assert_agrees, integers, parse


# A register tile takes 15 or 31 rows, and inner products take the others.
@pytest.mark.parametrize("rows", [3, 15, 31, 33])
def test_a_product_by_a_transposed_input(rows):
    text = f"g (float[{rows}, 267] x, float[301, 267] w) => (y) {{ t = Transpose(w) y = MatMul(x, t) }}"
    feed = {"x": integers(rows, 267, dtype="f"), "w": integers(301, 267, dtype="f")}
    assert_agrees(parse(text), "cpu", feed)
