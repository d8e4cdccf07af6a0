"""Graphs that are large in one direction, for timing the compiler. Each is built at any size.

The tensors are small, since it is the number of nodes, inputs and symbols that costs compile time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.models.inputs import Arrays

WIDTH = 32


class Graph:
    """Builds an ONNX model of f32 tensors, together with inputs for it."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.proto = onnx.GraphProto(name="large")
        self.inputs: dict[str, np.ndarray] = {}

    def input(self, *shape: int, dims: Sequence[int | str | None] = ()) -> str:
        """`dims` is the declared shape, if that has names or unknowns."""
        name = f"x{len(self.inputs)}"
        self.proto.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims or shape))
        self.inputs[name] = self.random.standard_normal(shape, np.float32)
        return name

    def constant(self, value: Any) -> str:
        name = f"w{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) / shape[0] ** 0.5)

    def nodes(self, operator: str, operands: Sequence[str], results: int, **attributes: Any) -> list[str]:
        names = [f"v{len(self.proto.node)}_{i}" for i in range(results)]
        self.proto.node.append(helper.make_node(operator, operands, names, **attributes))
        return names

    def node(self, operator: str, *operands: str, **attributes: Any) -> str:
        return self.nodes(operator, operands, 1, **attributes)[0]

    def dense(self, x: str, rows: int = WIDTH, columns: int = WIDTH) -> str:
        return self.node("Add", self.node("MatMul", x, self.weights(rows, columns)), self.weights(columns))

    def finish(self, outputs: Sequence[str]) -> tuple[onnx.ModelProto, Arrays]:
        for name in outputs:
            self.proto.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", 21)]
        return helper.make_model(self.proto, ir_version=10, opset_imports=opsets), self.inputs


def concatenated_inputs(g: Graph, size: int) -> list[str]:
    return [g.node("Concat", *(g.input(8, 4) for _ in range(size)), axis=1)]


def concatenated_sequences(g: Graph, size: int) -> list[str]:
    """Each input has a length of its own."""
    return [g.node("Concat", *(g.input(2, 3, 8, dims=[2, None, 8]) for _ in range(size)), axis=1)]


def concatenated_features(g: Graph, size: int) -> list[str]:
    """A table's columns, of which each is an input with a symbolic number of rows."""
    columns = [g.input(8, 1, dims=["batch", 1]) for _ in range(size)]
    return [g.dense(g.node("Concat", *columns, axis=1), size)]


def summed_inputs(g: Graph, size: int) -> list[str]:
    """No dim has a name, so any input may broadcast along any axis."""
    return [g.node("Sum", *(g.input(64, 256, dims=[None, None]) for _ in range(size)))]


def unrolled_steps(g: Graph, size: int) -> list[str]:
    """An LSTM as a tracer exports it: each step takes its row of the input, and all states are stacked."""
    x = g.input(size, 4, WIDTH, dims=[size, "batch", WIDTH])
    h, c = (g.input(4, WIDTH, dims=["batch", WIDTH]) for _ in range(2))
    w, r, b = g.weights(WIDTH, 4 * WIDTH), g.weights(WIDTH, 4 * WIDTH), g.weights(4 * WIDTH)
    states = []
    for step in range(size):
        row = g.node("Gather", x, g.constant(step))
        sums = g.node("Add", g.node("Add", g.node("MatMul", row, w), g.node("MatMul", h, r)), b)
        *gates, candidate = g.nodes("Split", [sums], 4, axis=1, num_outputs=4)
        take, keep, give = (g.node("Sigmoid", gate) for gate in gates)
        c = g.node("Add", g.node("Mul", keep, c), g.node("Mul", take, g.node("Tanh", candidate)))
        h = g.node("Mul", give, g.node("Tanh", c))
        states.append(g.node("Unsqueeze", h, g.constant([1])))
    return [g.node("Concat", *states, axis=1)]


def parallel_products(g: Graph, size: int) -> list[str]:
    """An ensemble of small layers on one input, whose results are concatenated."""
    x = g.input(4, WIDTH, dims=["batch", WIDTH])
    return [g.node("Concat", *(g.node("Relu", g.dense(x, columns=8)) for _ in range(size)), axis=1)]


def summed_products(g: Graph, size: int) -> list[str]:
    """Each small product reads its own columns of the input, and the results are summed."""
    parts = g.nodes("Split", [g.input(4, 8 * size, dims=["batch", 8 * size])], size, axis=1, num_outputs=size)
    return [g.node("Sum", *(g.node("Tanh", g.dense(part, rows=8)) for part in parts))]


def long_chain(g: Graph, size: int) -> list[str]:
    """Each layer contracts, so rounding errors do not grow along the chain."""
    x = first = g.input(4, WIDTH, dims=["batch", WIDTH])
    for _ in range(size):
        x = g.node("Add", first, g.node("Sigmoid", g.dense(x)))
    return [x]


def elementwise_chain(g: Graph, size: int) -> list[str]:
    """Euler's method for an equation with a forcing term, which is another constant at each step."""
    x = g.input(4, WIDTH, dims=["batch", WIDTH])
    rate = g.constant(np.float32(0.01))
    for step in range(size):
        slope = g.node("Sub", g.constant(np.cos(np.float32(step))), g.node("Tanh", x))
        x = g.node("Add", x, g.node("Mul", slope, rate))
    return [x]


def skip_connections(g: Graph, size: int) -> list[str]:
    """A U-Net of dense layers, at whose bottom the results of all earlier layers are live."""
    layers = [g.input(4, WIDTH, dims=["batch", WIDTH])]
    for _ in range(size):
        layers.append(g.node("Sigmoid", g.dense(layers[-1])))
    x = layers.pop()
    for skipped in reversed(layers):
        x = g.node("Add", skipped, g.node("Sigmoid", g.dense(x)))
    return [x]


def wide_split(g: Graph, size: int) -> list[str]:
    return g.nodes("Split", [g.input(4, 8 * size, dims=["batch", 8 * size])], size, axis=1, num_outputs=size)


def many_outputs(g: Graph, size: int) -> list[str]:
    x = g.input(4, WIDTH, dims=["batch", WIDTH])
    return [g.node("Softmax", g.dense(x, columns=10)) for _ in range(size)]


def transformer(g: Graph, size: int) -> list[str]:
    """An encoder whose mask shares its dims' names with the tokens, so the model has a general version."""
    x = g.input(1, 16, WIDTH, dims=["batch", "tokens", WIDTH])
    mask = g.node("Unsqueeze", g.input(1, 16, dims=["batch", "tokens"]), g.constant([1, 2]))

    def heads(y: str, order: list[int]) -> str:
        return g.node(
            "Transpose", g.node("Reshape", g.dense(y), g.constant([0, 0, 2, WIDTH // 2])), perm=order
        )

    def normalized(y: str, update: str) -> str:
        return g.node("LayerNormalization", g.node("Add", y, update), g.weights(WIDTH), g.weights(WIDTH))

    for _ in range(size):
        scores = g.node("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
        mixed = g.node("MatMul", g.node("Softmax", g.node("Add", scores, mask)), heads(x, [0, 2, 1, 3]))
        joined = g.node("Reshape", g.node("Transpose", mixed, perm=[0, 2, 1, 3]), g.constant([0, 0, WIDTH]))
        x = normalized(x, g.dense(joined))
        x = normalized(x, g.dense(g.node("Gelu", g.dense(x, columns=4 * WIDTH)), rows=4 * WIDTH))
    return [x]


@dataclass(frozen=True)
class LargeGraph:
    add_nodes: Callable[[Graph, int], list[str]]  # returns the outputs
    usual_size: int

    def build(self, size: int) -> tuple[onnx.ModelProto, Arrays]:
        graph = Graph()
        return graph.finish(self.add_nodes(graph, size))


GRAPHS = {
    "concat_2400": LargeGraph(concatenated_inputs, 2400),
    "concat_5000": LargeGraph(concatenated_inputs, 5000),
    "concatenated_features": LargeGraph(concatenated_features, 1000),
    "concatenated_sequences": LargeGraph(concatenated_sequences, 200),
    "summed_inputs": LargeGraph(summed_inputs, 60),
    "unrolled_steps": LargeGraph(unrolled_steps, 100),
    "parallel_products": LargeGraph(parallel_products, 200),
    "summed_products": LargeGraph(summed_products, 200),
    "long_chain": LargeGraph(long_chain, 1000),
    "elementwise_chain": LargeGraph(elementwise_chain, 200),
    "skip_connections": LargeGraph(skip_connections, 200),
    "wide_split": LargeGraph(wide_split, 500),
    "many_outputs": LargeGraph(many_outputs, 500),
    "transformer": LargeGraph(transformer, 24),
}
