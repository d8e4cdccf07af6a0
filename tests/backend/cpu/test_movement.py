"""Transposes, short axes, pools and padding, at sizes around the edges of vectors and blocks."""

import ingot
import numpy as np
import pytest

from tests.helpers.command import output_of
from tests.helpers.onnx_models import Case, Weight, assert_agrees, assert_same, floats, integers, parse

DTYPES = [np.bool_, np.uint8, np.float16, np.int16, np.float32, np.int64]


def values(*shape, dtype):
    return integers(*shape, low=0, high=2 if dtype == np.bool_ else 250).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_transposes(dtype):
    for shape, order in [
        ((131, 150), (1, 0)),
        ((2, 19, 7, 11), (0, 2, 3, 1)),
        ((2, 3, 5, 13), (0, 2, 3, 1)),
        ((1, 9, 15, 3), (0, 3, 1, 2)),
    ]:
        model, feed = Case("Transpose", values(*shape, dtype=dtype), perm=order).build()
        assert_same(ingot.compile(model)(feed["x0"]), feed["x0"].transpose(order))


def test_a_transposed_operand_at_any_size():
    model = parse(
        """g (float[m, n] x, float[n, m] z) => (y) {
          e = Relu(x)  t = Transpose(e)  s = Add(t, z)  y = Mul(s, t) }"""
    )
    compiled = ingot.compile(model, threads=2)
    for m, n in [(0, 5), (5, 0), (1, 1), (3, 70), (64, 64), (129, 67), (700, 401)]:
        x, z = floats(m, n), floats(n, m, seed=1)
        transposed = np.maximum(x, 0).T
        assert_same(compiled(x, z), (transposed + z) * transposed)


def test_a_result_of_many_megabytes():
    x = np.arange(2900 * 2901, dtype=np.int32).reshape(2900, 2901)
    model, _ = Case("Transpose", x).build()
    assert np.array_equal(ingot.compile(model)(x), x.T)


def test_a_matrix_is_not_transposed_over_itself():
    model = parse(
        "g (float[150, 150] x) => (y) { r = Softmax(x)  t = Transpose(r)  a = Add(t, r)  y = Softmax(a) }"
    )
    assert_agrees(model, "cpu", {"x": floats(150, 150)})


def test_a_transpose_neither_gathers_nor_scatters(tmp_path):
    model, _ = Case("Transpose", floats(1, 64, 56, 56), perm=(0, 2, 3, 1)).build()
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assembly = output_of(f"show {tmp_path / 'm.onnx'} --target x86-64-v4 --stage asm")
    assert "unpck" in assembly
    assert not any(slow in assembly for slow in ("gather", "scatter", "vinsertps"))


def pool(operator, shape, size, dtype=np.float32, **attributes):
    return Case(operator, floats(*shape, dtype=dtype), kernel_shape=size, **attributes)


def resize(shape, scales, mode):
    return Case("Resize", floats(*shape), None, Weight(np.float32(scales)), mode=mode)


def col2im(extents, size, blocks, **attributes):
    return Case("Col2Im", floats(2, 2 * int(np.prod(size)), blocks), extents, size, **attributes)


CASES = {
    "depth to space": Case("DepthToSpace", floats(1, 18, 3, 21), blocksize=3),
    "space to depth": Case("SpaceToDepth", floats(1, 3, 6, 70), blocksize=2),
    "tile": Case("Tile", floats(3, 21), (2, 3)),
    "tile of short rows": Case("Tile", values(37, 3, dtype=np.uint8), (1, 2)),
    "bias of pixels": Case("Add", floats(5, 23, 3), Weight(floats(3))),
    "softmax of short rows": Case("Softmax", floats(3, 37, 5)),
    "maxima of short rows": Case("ReduceMax", floats(75, 2, 3), (1, 2)),
    "sums of short columns": Case("ReduceSum", floats(41, 6, 3), (1,)),
    "every third": Case("Slice", floats(3, 110), (1,), (110,), (1,), (3,)),
    "backwards": Case("Slice", values(3, 150, dtype=np.uint8), (-1,), (-999,), (1,), (-2,)),
    "concat of columns": Case("Concat", floats(45, 1), floats(45, 2), floats(45, 1, seed=1), axis=1),
    "concat of rows": Case("Concat", floats(5, 19), floats(5, 2), floats(5, 37), axis=1),
    "padded pixels": Case("Pad", floats(5, 21, 3), (1, 2, 0, 0, 1, 0)),
    "padded channels": Case("Pad", values(5, 71, 3, dtype=np.uint8), (0, 0, 0, 0, 0, 1)),
    **{
        f"{mode} padding": Case("Pad", floats(2, 5, 37), (0, 2, 3, 0, 0, 2), mode=mode)
        for mode in ("constant", "edge", "reflect", "wrap")
    },
    "pool of one channel": pool("MaxPool", (1, 1, 21, 45), (9, 9), pads=(4, 4, 4, 4)),
    "pool of planes": pool("MaxPool", (2, 5, 9, 71), (3, 3), pads=(1, 0, 1, 1), strides=(2, 2), ceil_mode=1),
    "pool of bytes": Case(
        "MaxPool", values(1, 2, 5, 141, dtype=np.uint8), kernel_shape=(2, 3), strides=(1, 2)
    ),
    "dilated pool": pool("AveragePool", (1, 3, 12, 40), (3, 4), pads=(2, 1, 2, 3), dilations=(2, 3)),
    "wide pool": pool("AveragePool", (1, 1, 3, 200), (2, 150)),
    "pool of many channels": pool("MaxPool", (1, 19, 7, 7), (5, 5), pads=(2, 2, 2, 2)),
    "pool in one dimension": pool("AveragePool", (3, 2, 67), (4,), pads=(1, 2), strides=(3,)),
    "pool in three dimensions": pool(
        "MaxPool", (1, 2, 4, 5, 19), (2, 3, 2), np.float16, pads=(1, 1, 0, 0, 1, 1)
    ),
    "depthwise in three channels": Case(
        "Conv", floats(1, 3, 6, 59), Weight(floats(3, 1, 3, 3)), group=3, pads=(1, 1, 1, 1)
    ),
    "strided depthwise": Case(
        "Conv", floats(1, 2, 6, 91), Weight(floats(2, 1, 2, 3)), group=2, pads=(0, 2, 1, 0), strides=(1, 2)
    ),
    "upsampling": resize((1, 2, 3, 21), (1, 1, 2, 3), "nearest"),
    "uneven resizing": resize((1, 2, 9, 150), (1, 1, 1.5, 0.37), "linear"),
    "downsampling": resize((1, 2, 6, 70), (1, 1, 0.5, 0.5), "linear"),
    "grid sample": Case("GridSample", floats(2, 19, 5, 7), floats(2, 7, 11, 2) / 2),
    "grid sample of pixels": Case("GridSample", floats(1, 3, 5, 7), floats(1, 7, 11, 2) / 2),
    "overlapping blocks": col2im((5, 21), (3, 3), 5 * 21, pads=(1, 1, 1, 1)),
    "strided blocks": col2im((8, 41), (3, 5), 4 * 13, pads=(1, 0, 1, 1), strides=(2, 3)),
    "dilated blocks": col2im((9, 20), (2, 3), 3 * 6, dilations=(3, 2), strides=(2, 3)),
    "long blocks": col2im((40,), (20,), 21),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(name):
    for form in CASES[name].forms:
        model, feed = CASES[name].build(form)
        assert_agrees(model, "cpu", feed)


@pytest.mark.parametrize("channels", [2, 3, 7])
def test_a_nan_stays_in_its_windows(channels):
    model = parse(
        f"""g (float[1, 9, w, {channels}] x) => (y) {{
          a = Transpose<perm = [0, 3, 1, 2]>(x)
          b = MaxPool<kernel_shape = [3, 3], strides = [1, 2]>(a)
          y = Transpose<perm = [0, 2, 3, 1]>(b) }}"""
    )
    x = floats(1, 9, 47, channels)
    x[0, 4, 20, 1] = np.nan
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))[:, :, ::2]
    assert_same(ingot.compile(model)(x), windows.max((-2, -1)))


@pytest.mark.parametrize("target", ["x86-64-v4", "opencl"])
def test_reflecting_an_image_between_layers_takes_one_kernel(target, tmp_path):
    def kernels(padding):
        model = parse(
            f"g (float[1, 8, 12, 12] x) => (y) {{ c = Conv(x, w)  p = {padding}  y = Conv(p, w) }}",
            w=floats(8, 8, 1, 1),
            pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1]),
        )
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        return output_of(f"show {tmp_path / 'm.onnx'} --target {target} --stage fused").count("fused(")

    assert kernels('Pad<mode = "reflect">(c, pads)') <= kernels("Relu(c)") + 1
