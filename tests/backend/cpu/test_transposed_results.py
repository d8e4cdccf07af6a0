"""Products, convolutions and pools whose results are stored transposed, a block at a time."""

import ingot
import numpy as np
import pytest

from tests.helpers.onnx_models import assert_agrees, assert_same, integers, parse

on_each_width = pytest.mark.parametrize("target", ["cpu", "x86-64-v2", "x86-64-v3"])


def whole(*shape, dtype="f", seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return integers(*shape, low=-2, high=3, dtype=dtype, seed=seed)


@pytest.mark.parametrize(
    ("layer", "channels", "filters"),
    [
        ("Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w)", 3, (70, 3, 3, 3)),
        ("Conv<group = 2>(x, w)", 10, (38, 5, 1, 1)),
        ("Conv<group = 21, pads = [1, 1, 1, 1]>(x, w)", 21, (21, 1, 3, 3)),
        ("Conv<group = 3, pads = [1, 1, 1, 1]>(x, w)", 3, (3, 1, 3, 3)),
    ],
)
@on_each_width
def test_a_channels_first_convolution(layer, channels, filters, target):
    def model(n, h, w):
        return parse(f"g (float[{n}, {channels}, {h}, {w}] x) => (y) {{ y = {layer} }}", w=whole(*filters))

    feeds = [{"x": whole(n, channels, h, w)} for n, h, w in [(3, 9, 19), (1, 1, 1), (2, 5, 70)]]
    if target == "cpu":
        assert_agrees(model("n", "h", "k"), target, *feeds)
    assert_agrees(model(3, 9, 19), target, feeds[0])


@pytest.mark.parametrize(("channels", "window"), [(3, 2), (19, 2), (19, 7)])
def test_a_pool_whose_result_is_channels_first(channels, window):
    text = f"""g (float[2, 9, k, {channels}] x) => (y) {{
          t = Transpose<perm = [0, 3, 1, 2]>(x)  y = MaxPool<kernel_shape = [{window}, {window}]>(t) }}"""
    assert_agrees(parse(text), "cpu", *({"x": whole(2, 9, k, channels)} for k in (7, 45)))


def test_a_chain_whose_result_is_channels_first():
    text = """g (float[1, 4, 130, 131] x) => (y) {
          a = Conv(x, v)  b = Relu(a)  y = Conv<group = 40, strides = [2, 2]>(b, w) }"""
    assert_agrees(
        parse(text, v=whole(40, 4, 1, 1), w=whole(40, 1, 3, 3)), "cpu", {"x": whole(1, 4, 130, 131)}
    )


@pytest.mark.parametrize(
    ("name", "dtype", "depth"),
    [("float", "f", 5000), ("float16", "e", 9), ("double", "d", 9), ("int32", "i", 9)],
)
@on_each_width
def test_a_product_with_work_on_both_sides_of_its_transpose(name, dtype, depth, target):
    text = f"""g ({name}[2, n, {depth}] x, {name}[2, n, 67] a, {name}[2, 67, n] b) => (y) {{
          p = MatMul(x, w)  s = Add(p, a)  t = Transpose<perm = [0, 2, 1]>(s)  y = Mul(t, b) }}"""
    w = whole(depth, 67, dtype=dtype)
    compiled = ingot.compile(parse(text, w=w), target=target, threads=2)
    for n in [0, 1, 5, 83]:
        x, a, b = (whole(*shape, dtype=dtype) for shape in [(2, n, depth), (2, n, 67), (2, 67, n)])
        assert_same(compiled(x, a, b), (x @ w + a).transpose(0, 2, 1) * b)


@on_each_width
def test_a_transposed_comparison_of_heads(target):
    text = """g (float[75, 8] x) => (y) {
          p = MatMul(x, w)  c = Greater(p, zero)
          h = Reshape(c, heads)  y = Transpose<perm = [1, 2, 0]>(h) }"""
    model = parse(text, w=whole(8, 42), zero=np.float32(0), heads=[75, 6, 7])
    assert_agrees(model, target, {"x": whole(75, 8)})
