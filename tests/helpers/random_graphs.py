"""Seeded random ONNX graphs with symbolic dims.

A step proposes a node from the least dims that its operand has in any feed. The node stays only if ONNX
Runtime runs it on every feed, with results of a modest size, so proposals need not be careful.
"""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from tests.helpers.onnx_models import make_model

EXTENTS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17]
SMOOTH = [
    "Relu",
    "Neg",
    "Abs",
    "Tanh",
    "Sigmoid",
    "Erf",
    "Softsign",
    "Softplus",
    "Elu",
    "HardSwish",
    "Sin",
    "Gelu",
]
REDUCTIONS = ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceLogSumExp"]


def least_shape(arrays):
    return tuple(np.min([array.shape for array in arrays], axis=0).tolist())


class RandomGraph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.names = [], [], 0
        symbols = ["a", "b", "c"]
        shape = [self.pick(symbols if self.coin(0.4) else EXTENTS) for _ in range(self.between(2, 4))]
        shapes = {"x": shape, "y": [1 if self.coin(0.2) else dim for dim in shape]}
        self.inputs = [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, dims) for n, dims in shapes.items()
        ]
        self.feeds = []
        for _ in range(3):
            dims = {symbol: self.pick(EXTENTS) for symbol in symbols}
            sizes = {name: [dims.get(dim, dim) for dim in shape] for name, shape in shapes.items()}
            self.feeds.append({name: self.floats(*size) for name, size in sizes.items()})
        self.shapes = {name: least_shape([feed[name] for feed in self.feeds]) for name in shapes}

        for _ in range(self.between(4, 24)):
            self.try_step()
        made = list(self.shapes)[2:] or [self.node("Identity", "x")]
        self.model = self.model_of(list({made[-1]: None, self.pick(made): None}))

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def coin(self, chance=0.5):
        return bool(self.random.random() < chance)

    def pick(self, items):
        return items[self.between(0, len(items) - 1)]

    def floats(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def operand(self, value):
        if isinstance(value, str):
            return value
        self.weights.append(numpy_helper.from_array(np.asarray(value), self.name()))
        return self.weights[-1].name

    def node(self, operator, *operands, **attributes):
        self.nodes.append(
            helper.make_node(operator, map(self.operand, operands), [self.name()], **attributes)
        )
        return self.nodes[-1].output[0]

    def model_of(self, outputs):
        return make_model(self.nodes, self.inputs, outputs, self.weights)

    def reference(self, model):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return [session.run(None, feed) for feed in self.feeds]

    def try_step(self):
        kept = len(self.nodes), len(self.weights)
        values = list(self.shapes)
        x = self.pick(values[-2:] if self.coin(0.7) else values)
        steps = [
            self.map,
            self.combine,
            self.combine,
            self.move,
            self.reshape,
            self.reduce,
            self.contract,
            self.slide,
        ]
        result = self.pick(steps)(x, self.shapes[x], self.between(0, len(self.shapes[x]) - 1))
        try:
            results = [outputs[0] for outputs in self.reference(self.model_of([result]))]
        except Exception:  # ONNX Runtime's errors have no common base
            results = []
        if results and all(0 < y.size < 50_000 and 0 < y.ndim < 6 and np.abs(y).max() < 20 for y in results):
            self.shapes[result] = least_shape(results)
        else:
            del self.nodes[kept[0] :], self.weights[kept[1] :]

    def map(self, x, shape, axis):
        if self.coin(0.2):
            return self.node("Clip", x, np.float32(-0.5), np.float32(0.25))
        if self.coin(0.2):
            return self.node("Where", self.node("Less", "x", "y"), x, self.pick(list(self.shapes)))
        return self.node(self.pick(SMOOTH), x)

    def combine(self, x, shape, axis):
        weight = self.floats(*[extent if self.coin(0.3) else 1 for extent in shape[axis:]])
        operands = [x, self.pick([weight, np.float32(self.between(0, 2)), *self.shapes])]
        return self.node(
            self.pick(["Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"]), *operands[:: self.pick([1, -1])]
        )

    def move(self, x, shape, axis):
        bounds = [-(2**63), -3, -1, 0, 1, 2, 2**63 - 2]
        pads = [self.between(0, 2) * self.coin() for _ in range(2 * len(shape))]
        return self.pick(
            [
                lambda: self.node("Transpose", x, perm=self.random.permutation(len(shape)).tolist()),
                lambda: self.node(
                    "Slice", x, [self.pick(bounds)], [self.pick(bounds)], [axis], [self.pick([1, 1, 2, -1])]
                ),
                lambda: self.node(
                    "Pad", x, pads, mode=self.pick(["constant", "constant", "edge", "reflect"])
                ),
                lambda: self.node("Concat", x, self.pick([x, *self.shapes]), axis=axis),
                lambda: self.node("Gather", x, self.pick([-1, [0], [0, -1, 0], [[1], [0]]]), axis=axis),
                lambda: self.node("Tile", x, [self.between(1, 2) for _ in shape]),
                lambda: self.node("Expand", x, self.node("Shape", self.pick(list(self.shapes)))),
            ]
        )()

    def reshape(self, x, shape, axis):
        def shuffled_dims():
            return self.node("Gather", self.node("Shape", x), self.random.permutation(len(shape)))

        return self.pick(
            [
                lambda: self.node("Reshape", x, shuffled_dims()),
                lambda: self.node("Reshape", x, [0] * axis + [-1]),
                lambda: self.node("Reshape", x, [0] * axis + self.pick([[2, -1], [-1, 4], [-1, 1]])),
                lambda: self.node("Flatten", x, axis=axis),
                lambda: self.node("Unsqueeze", x, [axis]),
            ]
        )()

    def reduce(self, x, shape, axis):
        axes = sorted({axis, self.between(0, len(shape) - 1)})
        statistics = [np.abs(self.floats(shape[min(1, len(shape) - 1)])) + np.float32(0.5) for _ in range(4)]
        return self.pick(
            [
                lambda: self.node(self.pick(REDUCTIONS), x, axes, keepdims=self.between(0, 1)),
                lambda: self.node(self.pick(["Softmax", "LogSoftmax"]), x, axis=axis),
                lambda: self.node(
                    "LayerNormalization", x, self.floats(*shape[axis:]), axis=axis, epsilon=0.1
                ),
                lambda: self.node("BatchNormalization", x, *statistics),
                lambda: self.node("CumSum", x, axis, reverse=self.between(0, 1)),
            ]
        )()

    def contract(self, x, shape, axis):
        if self.coin() or len(shape) < 2:
            return self.node("MatMul", x, self.floats(shape[-1], self.pick(EXTENTS)) / np.float32(2))
        swapped = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        return self.node("MatMul", x, self.node("Transpose", self.pick([x, *self.shapes]), perm=swapped))

    def slide(self, x, shape, axis):
        if len(shape) < 3:
            return self.node("Unsqueeze", x, [0])
        # ONNX Runtime departs from the specification for a window that is larger than its input.
        size = [self.between(1, min(extent, 3)) for extent in shape[2:]]
        window = {
            "strides": [self.between(1, 2) for _ in size],
            "pads": [self.between(0, k - 1) for k in size * 2],
        }
        if self.coin(0.3):
            return self.node(self.pick(["MaxPool", "AveragePool"]), x, kernel_shape=size, **window)
        groups, outputs = (shape[1], shape[1]) if self.coin(0.3) else (1, self.pick(EXTENTS))
        weights = self.floats(outputs, shape[1] // groups, *size) / np.float32(3)
        return self.node(
            self.pick(["Conv", "Conv", "ConvTranspose"]),
            x,
            weights,
            self.floats(outputs),
            group=groups,
            **window,
        )
