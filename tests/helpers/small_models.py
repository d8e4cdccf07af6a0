"""Models for the tests of the command and of the Python API."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

X = np.arange(6, dtype=np.float32).reshape(2, 3)
IDS = np.array([2, 0], dtype=np.int64)


def model_of(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18, "com.example": 1]> {graph}')


def with_weights(model, **shapes):
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        model.graph.initializer.append(numpy_helper.from_array(random.random(shape, np.float32), name))
    return model


def convolution(channels=64, size=24):
    image = f"float[1, {channels}, {size}, {size}]"
    model = model_of(f"convolution ({image} x) => ({image} y) {{ y = Conv<pads = [1, 1, 1, 1]>(x, w) }}")
    return with_weights(model, w=(channels, channels, 3, 3))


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


def attention():
    """One step of a decoder: a cache that grows, a counter that does not, and an index that may be bad."""
    return model_of("""
    attention (float[batch, tokens, 5] x, float[batch, length, 5] past, int64[1] total, int64 index)
        => (float[batch, tokens, 5] y, float[batch, all, 5] present, int64[1] new_total,
            float[batch, all] first)
        <int64[1] one = {1}> {
        keys = Add(x, x)
        present = Concat<axis = 1>(past, keys)
        turned = Transpose<perm = [0, 2, 1]>(present)
        scores = MatMul(x, turned)
        y = MatMul(scores, present)
        new_total = Add(total, one)
        first = Gather<axis = 2>(present, index)
    }""")


def layers():
    """A model that every pass changes, and that has enough work for several threads."""
    model = model_of("""
    layers (float[batch, 3, 24, 24] x, float[length, 4] past) => (float[batch, 4] y, float[all, 4] present) {
        unused = Neg(x)
        doubled = Add(filters, filters)
        a = Conv<pads = [1, 1, 1, 1]>(x, doubled)
        b = BatchNormalization(a, scale, scale, scale, scale)
        c = Relu(b)
        again = Relu(b)
        d = Mul(c, again)
        e = GlobalAveragePool(d)
        f = Flatten(e)
        g = MatMul(f, weights)
        y = Softmax(g)
        present = Concat<axis = 0>(past, g)
    }""")
    random = np.random.default_rng(0)
    for name, shape, low in [
        ("filters", (16, 3, 3, 3), -0.2),
        ("scale", 16, 0.1),
        ("weights", (16, 4), -0.2),
    ]:
        model.graph.initializer.append(
            numpy_helper.from_array(random.uniform(low, 0.2, shape).astype("f"), name)
        )
    return model


def layers_inputs(batch):
    random = np.random.default_rng(batch)
    return random.random((batch, 3, 24, 24), np.float32), random.random((3, 4), np.float32)
