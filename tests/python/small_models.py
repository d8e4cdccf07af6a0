"""Models for the tests of the command and of the Python API."""

import numpy as np
import onnx
from onnx import helper

X = np.arange(6, dtype=np.float32).reshape(2, 3)
IDS = np.array([2, 0], dtype=np.int64)


def model_of(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18, "com.example": 1]> {graph}')


def pick():
    """Two inputs, and two outputs whose names are not in alphabetical order."""
    return model_of("""
    pick (float[batch, 3] x, int64[2] ids) => (float[batch, 3] twice, float[batch, 2] picked) {
        twice = Add(x, x)
        picked = Gather<axis = 1>(x, ids)
    }""")


def unknown_operator():
    return model_of("warp (float[1] x) => (float[1] y) { y = com.example.Warp(x) }")


def identity(dtype, shape, names=("x", "y")):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (helper.make_tensor_value_info(name, element, shape) for name in names)
    graph = helper.make_graph([helper.make_node("Identity", [x.name], [y.name])], "identity", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
