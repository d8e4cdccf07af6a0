"""Long sums of every kind, and their values in float64. As a script, it checks some on one target."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import ingot
import numpy as np

from tests.helpers.onnx_models import Case, Weight

# The tolerances are relative to the largest result. One accumulator would be off by 1e-4 to 1e-2.
REDUCTION, PRODUCT, HALF = 2e-6, 2e-5, 1e-3


def page(*shape, dtype=np.float32):
    """Most elements are equal, as on a white page, so that their rounding errors do not cancel."""
    random = np.random.default_rng(shape)
    return np.where(random.random(shape) < 0.02, random.random(shape), 0.7).astype(dtype)


def normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(x, *size):
    return np.lib.stride_tricks.sliding_window_view(x, size, tuple(range(2, x.ndim)))


def correlated(x, w):
    return np.einsum("nchwij,ocij->nohw", windows(x, *w.shape[2:]), w)


def scattered(data, positions, updates):
    return data + np.bincount(positions, updates, len(data))


@dataclass
class Sum:
    case: Case
    exact: Callable
    tolerance: float = REDUCTION

    def error(self, target, form):
        model, feed = self.case.build(form)
        operands = [getattr(operand, "value", operand) for operand in self.case.operands]
        is_float = [isinstance(x, np.ndarray) and x.dtype.kind == "f" for x in operands]
        exact = self.exact(
            *(x.astype(np.float64) if wide else x for x, wide in zip(operands, is_float, strict=True))
        )
        actual, *_ = ingot.compile(model, target=target).run(feed).values()
        assert actual.shape == exact.shape
        return np.abs(actual - exact).max() / np.abs(exact).max()


def total(x, axes):
    return x.sum(axes, keepdims=True)


N = 100_003
BINS = np.random.default_rng(0).integers(3, size=N)
ONES, ZEROS = Weight(np.ones(2, np.float32)), Weight(np.zeros(2, np.float32))
SUMS = {
    "outer axis": Sum(Case("ReduceSum", page(N, 3), (0,)), total),
    "inner axis": Sum(Case("ReduceSum", page(17, N), (1,)), total),
    "two outer axes": Sum(Case("ReduceSum", page(N // 3, 2, 3, 5), (0, 2)), total),
    "many short rows": Sum(Case("ReduceSum", page(N, 2, 3), (0, 2)), total),
    "mean of halves": Sum(
        Case("ReduceMean", page(N, 2, dtype=np.float16), (0,)), lambda x, axes: total(x, axes) / N, HALF
    ),
    "global pool": Sum(Case("GlobalLpPool", page(1, 3, 300, 301)), lambda x: np.sqrt(total(x * x, (2, 3)))),
    "wide pool": Sum(
        Case("AveragePool", page(1, 2, 302, 301), kernel_shape=[300, 300]),
        lambda x: windows(x, 300, 300).mean((4, 5)),
    ),
    "tall pool": Sum(
        Case("LpPool", page(1, 2, 20_001, 5), kernel_shape=[20_000, 3], p=1),
        lambda x: windows(x, 20_000, 3).sum((4, 5)),
    ),
    "instance norm": Sum(
        Case("InstanceNormalization", page(1, 2, 400, 401), ONES, ZEROS), lambda x, *_: normalized(x, (2, 3))
    ),
    "layer norm": Sum(
        Case("LayerNormalization", page(2, N), Weight(np.ones(N, np.float32))), lambda x, _: normalized(x, 1)
    ),
    "RMS norm": Sum(
        Case("RMSNormalization", page(2, N), Weight(np.ones(N, np.float32)), opset=23),
        lambda x, _: x / np.sqrt(total(x * x, 1) / N + 1e-5),
    ),
    "group norm": Sum(
        Case("GroupNormalization", page(1, 2, 300, 301), ONES, ZEROS, num_groups=1),
        lambda x, *_: normalized(x, (1, 2, 3)),
    ),
    "batch norm in training": Sum(
        Case("BatchNormalization", page(N // 5, 2, 5), ONES, ZEROS, ZEROS, ONES, training_mode=1, outputs=3),
        lambda x, *_: normalized(x, (0, 2)),
    ),
    "log-softmax": Sum(Case("LogSoftmax", page(N, 2), axis=0), lambda x: np.log(softmax(x, 0))),
    "softmax": Sum(Case("Softmax", page(N, 2), axis=0), lambda x: softmax(x, 0)),
    "running sum": Sum(Case("CumSum", page(N, 2), Weight(np.array(0))), np.cumsum),
    "running logarithm": Sum(
        Case("LogCumSumExp", page(N), opset=29, axis=0), lambda x: np.log(np.cumsum(np.exp(x)))
    ),
    "scatter": Sum(Case("ScatterElements", page(3), BINS, page(N), reduction="add"), scattered),
    "scatter of halves": Sum(
        Case(
            "ScatterElements",
            page(3, dtype=np.float16),
            BINS[:900],
            page(900, dtype=np.float16),
            reduction="add",
        ),
        scattered,
        HALF,
    ),
    "product": Sum(Case("MatMul", page(7, N), page(N, 5)), np.matmul, PRODUCT),
    "product of one row": Sum(Case("MatMul", page(1, N), Weight(page(N, 19))), np.matmul, PRODUCT),
    "convolution": Sum(Case("Conv", page(1, 2, 221, 223), page(4, 2, 220, 220)), correlated, PRODUCT),
}

if __name__ == "__main__":
    for name in sys.argv[2:] or SUMS:
        error = SUMS[name].error(sys.argv[1], "symbolic")
        print(f"{name}: {error:.1e}")
        assert error <= SUMS[name].tolerance
