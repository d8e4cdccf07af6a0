"""The parts of the onnx.backend interface that the conformance tests leave out."""

import ingot
import numpy as np
import pytest
from ingot import onnx_backend
from onnx import helper

from tests.helpers.onnx_models import assert_same, floats, parse


def test_a_node_runs_alone():
    (y,) = onnx_backend.run_node(
        helper.make_node("Clip", ["x", "", "high"], ["y"]), [floats(3), np.float32(0)]
    )
    assert_same(y, np.minimum(floats(3), 0))


def test_a_run_may_override_an_initializer_that_is_an_input():
    prepared = onnx_backend.prepare(
        parse("g (float[2] x, float[2] w) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    )
    x = np.float32([10, 20])
    assert prepared.run({"x": x})["y"].tolist() == [11, 22]
    assert prepared.run({"x": x, "w": -x})["y"].tolist() == [0, 0]


def test_only_axes_are_fixed_and_each_value_of_them_is_right():
    prepared = onnx_backend.prepare(
        parse("""g (float[6] x, int64[2] shape, int64[1] axes) => (y) {
            matrix = Reshape(x, shape)
            y = ReduceSum<keepdims = 0>(matrix, axes)
        }""")
    )
    assert prepared.given_axes == ["axes"]
    for shape, axis in [((2, 3), 0), ((2, 3), 1), ((3, 2), 0)]:
        results = prepared.run({"x": floats(6), "shape": np.array(shape), "axes": np.array([axis])})
        assert_same(results["y"], floats(6).reshape(shape).sum(axis))


def test_an_absent_optional_is_none_and_an_empty_sequence_is_a_list():
    model = parse(
        "g (optional(float[n, 2]) x, seq(float[]) s) => (y, t) { y = Identity(x)  t = Identity(s) }"
    )
    assert tuple(onnx_backend.run_model(model, [None, []])) == (None, [])


def test_what_cannot_run_is_refused():
    model = parse("g (float[2] x) => (y) { y = Neg(x) }")
    assert onnx_backend.is_compatible(model)
    assert not onnx_backend.is_compatible(model, "CUDA")
    assert not onnx_backend.is_compatible(parse("g (float[2] x) => (y) { y = com.example.Warp(x) }"))
    with pytest.raises(ingot.Error, match="takes 1 inputs, not 2"):
        onnx_backend.run_model(model, [floats(2), floats(2)])
