"""Symbolic dims stay short, and a program whose dims or types would grow without bound is refused."""

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import parse


def test_nested_loops_that_all_grow_are_refused():
    """Specializing types each level's body twice, so these would take a billion attempts."""
    body = "y30 = relu(x)"
    for i in reversed(range(30)):
        body = f"""done{i}, y{i} = loop(go, x, count = 2, turn = t{i}, joins = [k{i}])
            (go{i}: bool[], a{i}: f32[k{i}]) {{
                {body} z{i} = concat(a{i}, y{i + 1}, axis = 0) yield go{i}, z{i} }}"""
    program = ingot.parse(f"ingot 1 function main(go: bool[], x: f32[1]) {{ {body} return y0 }}")
    with pytest.raises(ingot.Error, match="attempts to type"):
        ingot.compile(program)


def test_dims_stay_short_when_they_broadcast_again_and_again():
    steps = " ".join(f"v{i + 1} = Add (v{i}, {'xyz'[i % 3]})" for i in range(30))
    model = parse(f"g (float[a] x, float[b] y, float[c] z) => (float[?] v30) {{ v0 = Relu (x) {steps} }}")
    assert ingot.compile(model).outputs[0].shape == ("min(min(c, min(a, b)), 1) * max(c, max(a, b))",)


def test_a_slice_from_one_before_a_dim_that_cannot_be_zero_has_a_plain_dim():
    model = parse("""g (float[n] x) => (float[?] y) <int64[1] one = {1}, int64[1] end = {1000000000000000}> {
        first = Gather (x, one)  n = Shape (x)  start = Sub (n, one)  y = Slice (x, start, end) }""")
    assert ingot.compile(model).outputs[0].shape == (1,)


def test_a_chain_of_slices_with_run_time_bounds_compiles():
    steps = " ".join(f"v{i + 1} = Slice (v{i}, start, end)" for i in range(30))
    model = parse(f"g (float[n] v0, int64[1] start, int64[1] end) => (float[?] v30) {{ {steps} }}")
    result = ingot.compile(model)(np.arange(100, dtype=np.float32), np.array([1]), np.array([-1]))
    assert result.tolist() == list(range(30, 70))


def test_a_formula_that_doubles_at_each_step_is_refused():
    steps = " ".join(
        f"h{i} = Div (d{i}, two) t{i} = Div (d{i}, three) s{i} = Add (h{i}, t{i}) d{i + 1} = Max (s{i}, m)"
        for i in range(40)
    )
    model = parse(f"""g (float[a] x, float[b] y) => (int64[1] d40) <int64 two = {{2}}, int64 three = {{3}}> {{
        d0 = Shape (x)  m = Shape (y)  {steps} }}""")
    with pytest.raises(ingot.Error, match="grows too long"):
        ingot.compile(model)


def test_a_quotient_of_dims_is_a_dim_even_if_the_divisor_may_be_zero():
    model = parse("""g (float[a, b] x) => (int64[?] y) <int64 zero = {0}, int64 one = {1}> {
        all = Size (x)  shape = Shape (x)  rows = Gather (shape, zero)
        columns = Div (all, rows)  y = Range (zero, columns, one) }""")
    compiled = ingot.compile(model)
    assert compiled.outputs[0].shape == ("b",)
    with pytest.raises(ingot.Error, match="divided by zero"):
        compiled(np.zeros((0, 3), np.float32))
