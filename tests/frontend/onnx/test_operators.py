"""Each ONNX operator against ONNX Runtime, with constant dims, symbolic dims and run-time operands."""

import ingot
import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from tests.helpers.onnx_models import (
    TARGETS,
    Case,
    Weight,
    assert_agrees,
    assert_same,
    booleans,
    floats,
    integers,
)

LEAST, MOST = -(2**63), 2**63 - 1
X = floats(2, 3, 5)
POSITIVE = np.abs(X) + 0.5
IMAGE = floats(2, 4, 7, 6)


def scalar(value, dtype=np.float32):
    return np.array(value, dtype)


def weight(*shape, seed=1):
    return Weight(floats(*shape, seed=seed))


ELEMENTWISE = [
    *[
        Case(name, X * 3)
        for name in ["Abs", "Ceil", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish"]
    ],
    *[Case(name, X * 3) for name in ["Identity", "LeakyRelu", "Neg", "Relu", "Round", "Sigmoid", "Tanh"]],
    *[Case(name, POSITIVE) for name in ["Log", "Reciprocal", "Sqrt"]],
    *[Case(name, X, floats(3, 1)) for name in ["Add", "Div", "Mul", "Sub"]],
    *[Case(name, X, floats(5), floats(3, 1)) for name in ["Max", "Mean", "Min", "Sum"]],
    *[
        Case(name, integers(4, 5), integers(5))
        for name in ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]
    ],
    *[Case(name, booleans(4, 5), booleans(5)) for name in ["And", "Or", "Xor"]],
    Case("Add", floats(2, 1), floats(1, 3)),
    Case("Div", integers(4, 5, low=-9), np.array([2, -2, 3, -3, 1])),
    Case("Not", booleans(7)),
    Case("IsNaN", np.array([0, np.nan, np.inf], np.float32)),
    Case("Where", booleans(3, 5), X, floats(5)),
    Case("Gelu", X, approximate="tanh"),
    Case("HardSigmoid", X, alpha=0.7, beta=0.1),
    Case("LeakyRelu", X, alpha=2.0),
    Case("Pow", POSITIVE, floats(5)),
    Case("Pow", X, np.array([0, 1, 2, 3, -1])),
    Case("Pow", integers(6, low=1, dtype=np.int32), scalar(1.5)),
    Case("Pow", integers(6, dtype=np.int32), (3,)),
    Case("Clip", X, opset=10, min=-0.5),
    Case("Clip", X, opset=10, min=-0.5, max=0.25),
    Case("Clip", X, None, scalar(0.25)),
    Case("Clip", X, scalar(1), scalar(-1)),
    *[
        Case("Cast", X * 9, to=to)
        for to in [TensorProto.BOOL, TensorProto.INT32, TensorProto.FLOAT16, TensorProto.DOUBLE]
    ],
    Case("CastLike", integers(5), floats(2)),
    Case("Dropout", X, opset=10, ratio=0.3),
    Case("Dropout", X, Weight(scalar(0.3)), Weight(scalar(False, bool)), outputs=2),
]

GENERATORS = [
    Case("Constant", value=numpy_helper.from_array(X)),
    Case("Constant", value_int=0),
    Case("Constant", value_ints=[3, -1]),
    Case("Constant", value_float=1.5),
    Case("Constant", value_floats=[1.5, 2.0]),
    Case("ConstantOfShape", [2, 3]),
    Case("ConstantOfShape", [2, 0], value=numpy_helper.from_array(np.array([7], np.int32))),
    *[Case("Range", *[scalar(n, np.int64) for n in bounds]) for bounds in [(1, 9, 3), (9, 2, -2), (4, 1, 1)]],
    Case("Range", *[Weight(scalar(n, np.int32)) for n in (200, -3, -2)]),
    Case("Range", *[Weight(scalar(n)) for n in (0.5, 3, 0.75)]),
    Case("Range", scalar(0.5), scalar(3), scalar(0.75)),
    Case("Shape", X),
    Case("Shape", X, start=-2, end=9),
    Case("Shape", X, start=2, end=1),
    Case("Size", X),
]

SHAPES = [
    Case("Concat", X, floats(2, 1, 5), floats(2, 0, 5), axis=-2),
    Case("Expand", floats(3, 1), [2, 1, 4]),
    Case("Expand", X, [1]),
    *[Case("Flatten", X, axis=axis) for axis in [0, -1, 3]],
    *[Case("Reshape", X, shape) for shape in [[5, 6], [0, -1], [-1, 0, 1, 5]]],
    Case("Reshape", floats(3, 0), [0, 7], allowzero=1),
    Case("Squeeze", floats(1, 3, 1), symbolic=False),
    Case("Squeeze", floats(1, 3, 1), opset=11, axes=[-1]),
    Case("Squeeze", floats(1, 3, 1), (0,)),
    Case("Unsqueeze", X, opset=11, axes=[4, 0]),
    Case("Unsqueeze", X, (-1, 1)),
    Case("Tile", X, [2, 1, 3]),
    Case("Transpose", X),
    Case("Transpose", X, perm=[1, 2, 0]),
]

SLICES = [(1, 4, 1), (-3, MOST, 2), (LEAST, -1, 1), (4, 2, 1), (9, 99, 1), (0, 5, MOST)]
SLICES += [(-1, LEAST, -1), (MOST, 0, -3), (-1, -MOST, -2), (1, 3, -1), (-99, LEAST, -1)]

INDEXING = [
    *[Case("Slice", X, [start], [end], (-1,), [step]) for start, end, step in SLICES],
    Case("Slice", X, [1, 0], [2, -1]),
    Case("Slice", X, opset=9, starts=[1, -2], ends=[99, 99], axes=[2, 0]),
    Case("Gather", X, integers(2, 2), axis=-1),
    Case("Gather", X, Weight(scalar(-1, np.int32)), axis=1),
    Case("GatherElements", X, integers(2, 2, 7), axis=2),
    Case("GatherND", X, integers(4, 2, low=-2, high=2)),
    Case("GatherND", X, integers(2, 4, 1, low=0, high=3), batch_dims=1),
    Case("Split", X, opset=11, axis=2, split=[1, 4], outputs=2),
    Case("Split", X, opset=13, axis=1, outputs=3),
    Case("Split", X, [2, 0, 3], axis=-1, outputs=3),
    Case("Split", X, axis=2, num_outputs=3, outputs=3),
    *[Case("Pad", X, [0, 1, 2, 0, 2, 1], mode=mode) for mode in ["constant", "edge", "reflect", "wrap"]],
    *[Case("Pad", X, [-1, 2], scalar(3), (-1,), mode=mode) for mode in ["constant", "edge", "reflect"]],
    Case("Pad", X, opset=10, pads=[1, 0, 0, 0, 0, 2], value=1.5),
    Case("Trilu", X),
    Case("Trilu", X, scalar(-1, np.int64), upper=0),
]

MATRICES = [
    Case("Gemm", floats(3, 5), weight(5, 4)),
    Case("Gemm", floats(3, 5), weight(4, 5), weight(4), transB=1),
    Case("Gemm", floats(5, 3), floats(5, 4), floats(3, 1), transA=1, alpha=0.5, beta=-2.0),
    *[Case("MatMul", X, floats(*shape)) for shape in [(5,), (5, 4), (3, 1, 5, 2)]],
    Case("MatMul", floats(3), X),
    Case("MatMul", integers(3, 4), integers(4, 2)),
]

NORMALIZATION = [
    *[Case(name, X * 50, opset=opset) for name in ["LogSoftmax", "Softmax"] for opset in [11, 13]],
    *[Case("Softmax", X, opset=opset, axis=0) for opset in [11, 13]],
    Case(
        "BatchNormalization",
        X,
        weight(3),
        weight(3, seed=2),
        weight(3, seed=3),
        Weight(POSITIVE[0, :, 0]),
        epsilon=0.1,
    ),
    Case("LayerNormalization", X, weight(5)),
    Case("LayerNormalization", X, weight(3, 5), weight(3, 5, seed=2), axis=1, epsilon=0.1, outputs=3),
]

REDUCERS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]

REDUCTIONS = [
    *[Case(f"Reduce{name}", POSITIVE, (-1, 0), keepdims=0) for name in REDUCERS],
    Case("ReduceLogSumExp", X * 200, (1,)),
    Case("ReduceMean", X, opset=11, axes=[1]),
    Case("ReduceMax", integers(3, 4)),
    Case("ReduceSum", X, (), noop_with_empty_axes=1),
    Case("ReduceSum", floats(2, 0), (1,)),
    *[
        Case(name, integers(9, 4, low=0, high=3, dtype=np.float32), select_last_index=last)
        for name in ["ArgMax", "ArgMin"]
        for last in [0, 1]
    ],
    Case("ArgMax", X, axis=-1, keepdims=0),
    Case("GlobalAveragePool", IMAGE),
    Case("GlobalMaxPool", X),
]

POOLINGS = [
    {"kernel_shape": [2, 3]},
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 2]},
    {"kernel_shape": [2, 2], "dilations": [2, 3]},
    {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"},
    {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"},
]

WINDOWS = [
    Case(
        "Conv", IMAGE, weight(5, 4, 3, 2), weight(5), kernel_shape=[3, 2], pads=[1, 0, 2, 1], strides=[2, 1]
    ),
    Case("Conv", IMAGE, weight(6, 2, 2, 2), group=2, dilations=[2, 3]),
    Case("Conv", IMAGE, weight(4, 1, 3, 3), group=4, pads=[1, 1, 1, 1]),
    *[
        Case("Conv", IMAGE, floats(3, 4, 2, 3), strides=[2, 2], auto_pad=mode)
        for mode in ["SAME_LOWER", "SAME_UPPER", "VALID"]
    ],
    Case("Conv", X, weight(2, 3, 2), weight(2), pads=[1, 1]),
    Case("Conv", floats(1, 2, 4, 3, 5), weight(3, 2, 2, 1, 3)),
    *[Case("MaxPool", IMAGE, opset=22, **pooling) for pooling in POOLINGS],
    *[
        Case("AveragePool", IMAGE, opset=22, count_include_pad=counts, **pooling)
        for pooling in POOLINGS
        for counts in [0, 1]
    ],
    Case("MaxPool", X, kernel_shape=[2]),
    Case("AveragePool", floats(1, 2, 4, 3, 5), kernel_shape=[2, 2, 2], pads=[1, 0, 0, 0, 0, 1]),
]

CASES = ELEMENTWISE + GENERATORS + SHAPES + INDEXING + MATRICES + NORMALIZATION + REDUCTIONS + WINDOWS


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("case", "form"),
    [pytest.param(case, form, id=f"{case.node.op_type}-{form}") for case in CASES for form in case.forms],
)
def test_agrees_with_onnx_runtime(case, form, target):
    model, feed = case.build(form)
    assert_agrees(model, target, feed)


ROW = np.array([[[1, 2, 3, 4]]], np.float32)

# ONNX Runtime refuses these, or leaves them open.
KNOWN_ANSWERS = [
    (Case("Gemm", X, floats(3, 4), opset=29, transA=1), X.swapaxes(1, 2) @ floats(3, 4)),
    (Case("Add", X, floats(3), opset=6, broadcast=1, axis=1), X + floats(3)[:, None]),
    (Case("Conv", ROW, ROW[..., :3], auto_pad="SAME_UPPER", dilations=[2]), np.float32([[[11, 16, 7, 10]]])),
    (
        Case("MaxPool", ROW, kernel_shape=[2], auto_pad="SAME_LOWER", dilations=[3]),
        np.float32([[[2, 3, 4, 2]]]),
    ),
    (Case("Pad", ROW[0, 0, :3], [5, 0], mode="reflect"), np.float32([2, 1, 2, 3, 2, 1, 2, 3])),
    (Case("Mean", np.float16([60000]), np.float16([60000])), np.float16([60000])),
    (Case("ArgMax", np.float32([1, np.nan, 3]), keepdims=0), scalar(1, np.int64)),
    (Case("ReduceLogSumExp", np.float32([-np.inf, -np.inf])), np.float32([-np.inf])),
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("case", "expected"), KNOWN_ANSWERS, ids=[case.node.op_type for case, _ in KNOWN_ANSWERS]
)
def test_gives_the_known_answer(case, expected, target):
    model, feed = case.build()
    assert_same(ingot.compile(model, target=target).run(feed)["y0"], expected)


REFUSED = [
    (Case("Relu", X, slope=2), 'node "y0" (Relu): its attribute "slope" is not supported'),
    (Case("Relu", X, X), 'its input 1 ("x1") is not supported'),
    (Case("Add", X), "its input 1 is missing"),
    (Case("Add", X, floats(4)), 'node "y0" (Add): add('),
    (Case("Concat", X), "its attribute axis is missing"),
    (Case("Concat", X, axis=1.5), "its attribute axis is not an integer"),
    (Case("Softmax", X, axis=3), "there is no axis 3"),
    (Case("Gelu", X, approximate="fast"), 'approximate = "fast" is not supported'),
    (Case("Gelu", X, opset=17), "Gelu of opset 17"),
    (Case("Cast", X, to=TensorProto.STRING), "string is not supported"),
    (Case("Relu", X, outputs=2), 'its output 1 ("y1") is not supported'),
    (Case("MaxPool", X, kernel_shape=[2], strides=[0]), "strides = [0]"),
    (Case("Conv", IMAGE, weight(5, 3, 1, 1)), "another number of channels"),
    (Case("Reshape", X, (-1, -1)), "more than one -1"),
    (Case("Reshape", X, (7, -1)), "do not fill"),
    (Case("Expand", X, (4,)), "does not broadcast"),
    (Case("Squeeze", X, (0,)), "is not 1"),
    (Case("Unsqueeze", X, (0, -5)), "repeat"),
    (Case("ReduceSum", X, np.array([0])), "known only at run time"),
    (Case("Slice", X, (0,), (1,), (0,), (0,)), "a step is zero"),
    (Case("Split", X, opset=13, axis=2, outputs=2), "do not make up axis 2"),
]


@pytest.mark.parametrize(("case", "message"), REFUSED, ids=[case.node.op_type for case, _ in REFUSED])
def test_refuses_and_says_why(case, message):
    with pytest.raises(ingot.Error) as caught:
        ingot.read(case.build()[0])
    assert message in str(caught.value)
