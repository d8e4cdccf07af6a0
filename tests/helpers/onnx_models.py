"""Small ONNX models, and the comparison with ONNX Runtime."""

from dataclasses import dataclass

import ingot
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

TARGETS = ["interpreter", "cpu"]


def floats(*shape, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).normal(size=shape), dtype)


def integers(*shape, low=-4, high=5, dtype=np.int64, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).integers(low, high, size=shape), dtype)


def booleans(*shape):
    return integers(*shape, low=0, high=2, dtype=bool)


def parse(graph, opset=21, **initializers):
    """A model from ONNX's text form of its graph."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "com.example" : 1]> {graph}'
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in initializers.items()
    )
    return model


def make_model(nodes, inputs, outputs, initializers=(), opset=21):
    graph = helper.make_graph(
        nodes, "test", inputs, map(helper.make_empty_tensor_value_info, outputs), initializers
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        tolerance = 2e-3 if expected.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def onnx_runtime(model):
    """A session that runs each node as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_agrees(model, target, *feeds):
    """Compiles once, and compares each feed's outputs with ONNX Runtime's."""
    reference = onnx_runtime(model)
    compiled = ingot.compile(model, target=target)
    for feed in feeds:
        for actual, expected in zip(compiled.run(feed).values(), reference.run(None, feed), strict=True):
            assert_same(actual, expected)


@dataclass
class Weight:
    value: np.ndarray


class Case:
    """One node. An operand is an array (an input), a Weight, None (left out), a tuple (constant int64s), or
    a list (int64s that are constant, except in the form "run_time").

    In the form "symbolic", the first operand has no constant dim.
    """

    def __init__(self, operator, *operands, opset=21, outputs=1, symbolic=True, **attributes):
        self.operands = operands
        self.opset = opset
        self.node = helper.make_node(
            operator,
            ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)],
            [f"y{i}" for i in range(outputs)],
            **attributes,
        )
        self.forms = ["fixed"]
        if symbolic and operands and isinstance(operands[0], np.ndarray):
            self.forms.append("symbolic")
        if any(isinstance(operand, list) for operand in operands):
            self.forms.append("run_time")

    def build(self, form="fixed"):
        """The model and its inputs."""
        feed, inputs, initializers = {}, [], []
        for name, operand in zip(self.node.input, self.operands, strict=True):
            if operand is None:
                continue
            value = np.array(operand, np.int64) if isinstance(operand, list | tuple) else operand
            if isinstance(operand, np.ndarray) or (isinstance(operand, list) and form == "run_time"):
                is_symbolic = form == "symbolic" and name == "x0"
                shape = [f"d{axis}" for axis in range(value.ndim)] if is_symbolic else value.shape
                inputs.append(
                    helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
                )
                feed[name] = value
            else:
                initializers.append(
                    numpy_helper.from_array(value.value if isinstance(value, Weight) else value, name)
                )
        model = make_model([self.node], inputs, self.node.output, initializers, self.opset)
        if self.node.domain:
            model.opset_import.append(helper.make_opsetid(self.node.domain, 1))
        return model, feed
