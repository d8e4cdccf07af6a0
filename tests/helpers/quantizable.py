"""Small float models for the tests of quantization, and data for them."""

import re

import numpy as np
from onnx import numpy_helper

from tests.helpers.small_models import model_of


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def network(graph, **weights):
    """Each node is named after its result. A weight is an array, or a shape to fill at random."""
    model = model_of(graph)
    for node in model.graph.node:
        node.name = node.output[0]
    for seed, (name, weight) in enumerate(weights.items()):
        if isinstance(weight, tuple):
            depth = np.prod(weight[1:]) if len(weight) == 4 else weight[0]
            weight = normal(*weight, seed=seed) / np.float32(np.sqrt(depth))
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    return model


def linear(weights):
    depth, columns = weights.shape
    return network(
        f"linear (float[n, {depth}] x) => (float[n, {columns}] y) {{ y = MatMul(x, w) }}", w=weights
    )


def perceptron(**weights):
    return network(
        """perceptron (float[n, 64] x) => (float[n, 32] y) {
            first = Gemm(x, w1, b1)
            a = Relu(first)
            second = MatMul(a, w2)
            b = Relu(second)
            y = MatMul(b, w3)
        }""",
        **{"w1": (64, 96), "b1": (96,), "w2": (96, 64), "w3": (64, 32), **weights},
    )


def rows(count=256, seed=0):
    return {"x": normal(count, 64, seed=seed)}


def residual_network():
    """A stem, a block with a shortcut, one with a projection and a depthwise convolution, and a head."""
    return network(
        """residual (float[n, 3, 16, 16] x) => (float[n, 10] y) {
            stem = Conv<pads = [1, 1, 1, 1]>(x, w0)
            normal = BatchNormalization(stem, gain, shift, shift, gain)
            lit = Relu(normal)
            pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(lit)
            inner = Conv<pads = [1, 1, 1, 1]>(pooled, w1, shift)
            sum = Add(inner, pooled)
            block = Relu(sum)
            depthwise = Conv<pads = [1, 1, 1, 1], group = 32>(block, w2)
            between = Relu(depthwise)
            main = Conv(between, w3)
            projection = Conv(block, w4)
            both = Add(main, projection)
            features = Relu(both)
            mean = GlobalAveragePool(features)
            flat = Flatten(mean)
            y = MatMul(flat, w5)
        }""",
        w0=(32, 3, 3, 3),
        gain=1 + normal(32) ** 2,
        shift=(32,),
        w1=(32, 32, 3, 3),
        w2=(32, 1, 3, 3),
        w3=(64, 32, 1, 1),
        w4=(64, 32, 1, 1),
        w5=(64, 10),
    )


def images(count=16, seed=0):
    return {"x": normal(count, 3, 16, 16, seed=seed)}


def language_model():
    """Tied embeddings, a cache, and a residual stream that feeds a layer norm."""
    return network(
        """language (int64[n] ids, float[length, 128] past)
            => (float[n, 512] logits, float[all, 128] present) {
            embedded = Gather(table, ids)
            normal = LayerNormalization(embedded, gain)
            keys = MatMul(normal, w1)
            present = Concat<axis = 0>(past, keys)
            memory = ReduceMean(present, first)
            mixed = Add(keys, memory)
            projected = MatMul(mixed, w2)
            stream = Add(normal, projected)
            last = LayerNormalization(stream, gain)
            turned = Transpose(table)
            logits = MatMul(last, turned)
        }""",
        table=normal(512, 128),
        gain=np.ones(128, np.float32),
        first=np.array([0]),
        w1=(128, 128),
        w2=(128, 128),
    )


def tokens(count=64, seed=0):
    return {"ids": np.random.default_rng(seed).integers(512, size=count), "past": normal(2, 128)}


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def count_of(operator, program):
    return len(re.findall(rf"= {operator}\b", str(program)))
