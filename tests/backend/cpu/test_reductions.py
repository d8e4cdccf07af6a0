"""Reductions of columns and of rows, and maps of narrow elements, at the edges of vectors and blocks."""

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import (
    Case,
    Weight,
    assert_agrees,
    assert_same,
    booleans,
    floats,
    integers,
    parse,
)


def column_sums(shape):
    return parse(f"g (float[{shape}] x) => (y) {{ y = ReduceSum<keepdims = 0>(x, axes) }}", axes=[0])


@pytest.mark.parametrize("shape", [(5, 129), (8, 128), (9, 161), (128, 300), (131, 2049), (260, 4200)])
def test_column_sums(shape):
    x = integers(*shape, dtype=np.float32)
    assert_same(ingot.compile(column_sums(f"{shape[0]}, {shape[1]}"), threads=3)(x), x.sum(0))


def test_column_sums_of_any_size_on_any_number_of_threads():
    one, many = (
        ingot.compile(column_sums("m, n"), typical_dims={"n": 1000}, threads=threads) for threads in (1, 5)
    )
    for m, n in [(0, 40), (7, 0), (1, 1), (3, 33), (64, 31), (65, 2048), (203, 4133)]:
        whole, x = integers(m, n, dtype=np.float32), floats(m, n)
        assert_same(many(whole), whole.sum(0))
        assert np.array_equal(one(x), many(x))


def test_long_columns_are_summed_in_blocks():
    x = np.full((30001, 130), 0.1, np.float32)
    x[17, 5], x[29000, 129] = np.inf, np.nan
    sums = ingot.compile(column_sums("m, 130"))(x)
    np.testing.assert_allclose(sums, x.sum(0, np.float64), rtol=1e-6)


def test_columns_of_booleans():
    x = integers(11, 200, low=0, high=20) == 0
    model, _ = Case("ReduceMax", x, (0,), keepdims=0).build()
    assert_same(ingot.compile(model)(x), x.any(0))


def test_columns_with_a_prologue_and_an_epilogue():
    model = parse(
        """g (float[50, 3, 141] x, int64[k] i, float[k, 1, 1] w, float[1] s) => (y) {
          g = Gather(x, i)  p = Mul(g, w)  r = ReduceSum(p, axes)  q = Mul(r, s)  y = Relu(q) }""",
        axes=[0],
    )
    feeds = [
        {"x": floats(50, 3, 141), "i": integers(k, low=-50, high=50), "w": floats(k, 1, 1), "s": floats(1)}
        for k in (1, 6, 21)
    ]
    assert_agrees(model, "cpu", *feeds)
    with pytest.raises(ingot.Error, match="50"):
        ingot.compile(model).run(feeds[1] | {"i": np.int64([0, 1, 2, 3, 4, 50])})


def test_reductions_that_share_a_pass_over_a_row():
    model = parse(
        """g (float[3, n] x) => (y) {
          e = Exp(x)  a = ReduceMean(e, axes)  s = Mul(x, x)  b = ReduceMean(s, axes)
          c = Sub(e, a)  d = ReduceMean(c, axes)  m = ReduceMax(x, axes)
          t = Sum(d, b, m)  y = Mul(c, t) }""",
        axes=[1],
    )
    assert_agrees(model, "cpu", *({"x": floats(3, n) / 4} for n in (1, 33, 2100)))


def resize(shape, scales):
    return Case("Resize", floats(*shape), None, Weight(np.float32(scales)), mode="linear", antialias=1)


def octets(*shape, seed=0):
    return integers(*shape, low=1, high=256, dtype=np.uint8, seed=seed)


CASES = {
    "means of two axes": Case("ReduceMean", floats(2, 7, 5, 133), (1, 2)),
    "sums of axes that lie apart": Case("ReduceSum", floats(3, 2, 5, 140), (0, 2)),
    "means of halves": Case("ReduceMean", floats(2, 150, 131, dtype=np.float16), (1,)),
    "maxima of planes": Case("ReduceMax", octets(2, 13, 9, 17), (1,)),
    "products of integers": Case("ReduceProd", integers(10, 130, low=1, high=4), (0,)),
    "softmax of channels": Case("Softmax", floats(2, 21, 23, 29), axis=1),
    "log-softmax": Case("LogSoftmax", integers(3, 4500, dtype=np.float32)),
    "antialiasing": resize((1, 2, 31, 531), (1, 1, 0.4, 0.4)),
    "rows of halves": Case("Gather", floats(9, 160, dtype=np.float16), integers(2, 7, low=-9, high=9)),
    "rows of bytes": Case("Gather", octets(2, 9, 67), integers(5, low=-9, high=9), axis=1),
    "and": Case("And", booleans(3, 1, 131), booleans(2, 131)),
    "comparison of booleans": Case("Equal", booleans(5, 1), booleans(5, 67)),
    "quotients of bytes": Case("Div", octets(3, 67), octets(67, seed=1)),
    "dynamic quantization": Case("DynamicQuantizeLinear", floats(5, 131), outputs=3),
    "blocks in three dimensions": Case("Col2Im", floats(1, 2 * 18, 3 * 2 * 19), (4, 4, 21), (2, 3, 3)),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name):
    for form in CASES[name].forms:
        model, feed = CASES[name].build(form)
        assert_agrees(model, "cpu", feed)
