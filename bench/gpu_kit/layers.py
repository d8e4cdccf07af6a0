"""Small models, so that a failure points at one schedule. Their sizes leave partial tiles."""

import onnx

from bench.models.architectures import IMAGES, Graph

WIDTH = 128
ROWS = (1, "length", WIDTH)


def products() -> onnx.ModelProto:
    graph = Graph()
    wide = graph("Gelu", graph.linear(graph.input("rows", ROWS), WIDTH, 256))
    return graph.model({"wide": wide, "partial": graph.linear(graph.linear(wide, 256, 75), 75, 37)})


def attention() -> onnx.ModelProto:
    graph = Graph()
    x = graph.input("rows", ROWS)
    mask = graph("Unsqueeze", graph("ReduceMean", x, graph.integers(2), keepdims=0), graph.integers(1, 2))
    return graph.model({f"heads{heads}": graph.attention(x, mask, WIDTH, heads) for heads in (2, 4)})


def rows() -> onnx.ModelProto:
    graph = Graph()
    x = graph.input("rows", ROWS)
    return graph.model(
        {
            "softmax": graph("Softmax", x),
            "normalized": graph.layer_norm(x, WIDTH),
            "column_sums": graph("ReduceSum", x, graph.integers(1)),
            "running_sums": graph("CumSum", x, graph.constant(2, int)),
            "transposed": graph("Tanh", graph("Transpose", x)),
        }
    )


def convolutions() -> onnx.ModelProto:
    graph = Graph()
    stem = graph("Relu", graph.convolution(graph.input("pixel_values", IMAGES), 3, 32, 7, stride=2))
    return graph.model(
        {
            "dense": graph("Relu", graph("Add", stem, graph.convolution(stem, 32, 32, 3))),
            "pointwise": graph.convolution(stem, 32, 72, 1, stride=2),
            "grouped": graph.convolution(stem, 32, 20, 3, groups=2),
            "depthwise": graph.convolution(stem, 32, 32, 3, groups=32),
            "pooled": graph("MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        }
    )


LAYERS = {build.__name__: build for build in (products, attention, rows, convolutions)}
