"""Well-known architectures, layer for layer, as ONNX models with seeded weights.

They need neither PyTorch nor a network. The weights keep the signal at about unit size, so the outputs vary
with the inputs and rounding errors do not grow. Inputs are named and shaped as in the catalog.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, numpy_helper

Shape = Sequence[int | str]

IMAGES: Shape = ("batch", 3, "height", "width")
SEQUENCES: Shape = ("batch", "length")


class Graph:
    """Collects nodes and weights. A value is its name."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.inputs: list[onnx.ValueInfoProto] = []
        self.constants: list[TensorProto] = []
        self.nodes: list[onnx.NodeProto] = []

    def input(self, name: str, shape: Shape, dtype: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def weight(self, *shape: int, mean: float = 0, deviation: float = 0.1) -> str:
        centred = self.random.random(shape, np.float32) - 0.5
        return self.constant(mean + deviation * math.sqrt(12) * centred)

    def __call__(self, operator: str, *operands: str, **attributes: Any) -> str:
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, operands, [result], **attributes))
        return result

    def model(self, outputs: Mapping[str, str]) -> onnx.ModelProto:
        naming = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes + naming, "main", self.inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)

    def linear(self, x: str, features: int, results: int) -> str:
        product = self("MatMul", x, self.weight(features, results, deviation=features**-0.5))
        return self("Add", product, self.weight(results))

    def convolution(
        self,
        x: str,
        channels: int,
        results: int,
        size: int,
        stride: int = 1,
        groups: int = 1,
        gain: float = 2,
    ) -> str:
        """Adds a convolution and its batch normalization. A gain of 2 makes up for a rectifier."""
        deviation = math.sqrt(gain * groups / (channels * size**2))
        filters = self.weight(results, channels // groups, size, size, deviation=deviation)
        x = self("Conv", x, filters, strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        return self("BatchNormalization", x, *(self.weight(results, mean=mean) for mean in (1, 0, 0, 1)))

    def classifier(self, x: str, channels: int) -> onnx.ModelProto:
        features = self("Flatten", self("GlobalAveragePool", x))
        return self.model({"logits": self.linear(features, channels, 1000)})

    def layer_norm(self, x: str, width: int) -> str:
        return self("LayerNormalization", x, self.weight(width, mean=1), self.weight(width), epsilon=1e-12)

    def attention(self, x: str, mask: str, width: int, heads: int) -> str:
        def by_head(order: Sequence[int]) -> str:
            parts = self("Reshape", self.linear(x, width, width), self.integers(0, 0, heads, width // heads))
            return self("Transpose", parts, perm=order)

        queries, keys, values = map(by_head, [(0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)])
        scores = self("Div", self("MatMul", queries, keys), self.constant(math.sqrt(width // heads)))
        mixed = self("MatMul", self("Softmax", self("Add", scores, mask)), values)
        joined = self("Reshape", self("Transpose", mixed, perm=(0, 2, 1, 3)), self.integers(0, 0, width))
        return self.linear(joined, width, width)


def resnet18() -> onnx.ModelProto:
    graph, channels = Graph(), 64
    x = graph("Relu", graph.convolution(graph.input("pixel_values", IMAGES), 3, channels, 7, stride=2))
    x = graph("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for results in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = results // channels
        branch = graph("Relu", graph.convolution(x, channels, results, 3, stride))
        branch = graph.convolution(branch, results, results, 3, gain=0.5)
        shortcut = x if stride == 1 else graph.convolution(x, channels, results, 1, stride, gain=1)
        x, channels = graph("Relu", graph("Add", branch, shortcut)), results
    return graph.classifier(x, channels)


def mobilenetv2() -> onnx.ModelProto:
    graph, channels = Graph(), 32

    def relu6(x: str) -> str:
        return graph("Clip", x, graph.constant(0), graph.constant(6))

    x = relu6(graph.convolution(graph.input("pixel_values", IMAGES), 3, channels, 3, stride=2))
    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for results, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = channels if results == 16 else 6 * channels
            branch = x if wide == channels else relu6(graph.convolution(x, channels, wide, 1))
            branch = relu6(graph.convolution(branch, wide, wide, 3, stride, groups=wide))
            branch = graph.convolution(branch, wide, results, 1, gain=0.25 if results == channels else 1)
            x, channels = graph("Add", x, branch) if results == channels else branch, results
    return graph.classifier(relu6(graph.convolution(x, channels, 1280, 1)), 1280)


def minilm() -> onnx.ModelProto:
    graph, width = Graph(), 384
    words, kept, types = (
        graph.input(name, SEQUENCES, TensorProto.INT64)
        for name in ("input_ids", "attention_mask", "token_type_ids")
    )
    hidden = graph("Sub", graph.constant(1), graph("Cast", kept, to=TensorProto.FLOAT))
    mask = graph("Mul", hidden, graph.constant(np.finfo(np.float32).min))
    mask = graph("Unsqueeze", mask, graph.integers(1, 2))

    x = graph("Gather", graph.weight(30522, width), words)
    x = graph("Add", x, graph("Gather", graph.weight(2, width), types))
    places = graph("Slice", graph.weight(512, width), graph.integers(0), graph("Shape", words, start=1))
    x = graph.layer_norm(graph("Add", x, places), width)
    for _ in range(6):
        x = graph.layer_norm(graph("Add", x, graph.attention(x, mask, width, heads=12)), width)
        wide = graph("Gelu", graph.linear(x, width, 4 * width))
        x = graph.layer_norm(graph("Add", x, graph.linear(wide, 4 * width, width)), width)
    return graph.model({"last_hidden_state": x})


def lstm() -> onnx.ModelProto:
    graph, width = Graph(), 512
    x = graph.input("sequence", ("steps", "batch", width))
    for _ in range(2):
        weights = [graph.weight(1, 4 * width, width, deviation=width**-0.5) for _ in ("input", "state")]
        states = graph("LSTM", x, *weights, graph.weight(1, 8 * width), hidden_size=width)
        x = graph("Squeeze", states, graph.integers(1))
    return graph.model({"states": x})


ARCHITECTURES: dict[str, Callable[[], onnx.ModelProto]] = {
    build.__name__: build for build in (resnet18, mobilenetv2, minilm, lstm)
}
