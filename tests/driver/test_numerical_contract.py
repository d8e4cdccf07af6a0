"""What an optimisation may change (docs/reference/numerics.md), on whole models and against ONNX Runtime.

The random programs of tests/backend check the same containment for each schedule, against the interpreter.
"""

import ingot
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.helpers.command import output_of
from tests.helpers.onnx_models import floats, onnx_runtime, parse

f32 = np.float32
POISONS = [np.nan, np.inf, -np.inf, 1e9]


def model_of(text, opset=21, **weights):
    return parse(f"g {text}", opset, **weights)


def assert_agrees(model, tolerance=2e-5, **feed):
    """Each element is held to its own size, so a huge neighbour excuses nothing."""
    expected = onnx_runtime(model).run(None, feed)
    for actual, wanted in zip(ingot.compile(model).run(feed).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, strict=True)


def optimized(model, folder):
    onnx.save(model, folder / "model.onnx")
    return output_of(f"show {folder}/model.onnx --stage optimized")


def convolution(window=(3, 3), channels=64, groups=1, dilation=1, extents="h,w"):
    pads = [taps // 2 * dilation for taps in window] * 2
    attributes = f"pads={pads}, group={groups}, dilations={[dilation] * len(window)}"
    weights = floats(channels, channels // groups, *window)
    text = f"(float[1,{channels},{extents}] x) => (y) {{ y = Conv<{attributes}>(x, w) }}"
    return model_of(text, w=weights / f32(np.sqrt(weights[0].size)))


def of_image(body, **weights):
    return model_of(f"(float[2,8,9,10] x) => (y) {{ {body} }}", **weights), (2, 8, 9, 10)


def of_sequence(body, opset=21, **weights):
    return model_of(f"(float[3,12,16] x) => (y) {{ {body} }}", opset, **weights), (3, 12, 16)


def resize(attributes, scale):
    return of_image(f'y = Resize<{attributes}>(x, "", s)', s=np.array([1, 1, scale, scale], f32))


CONTAINED = {
    "winograd": (convolution(), (1, 64, 21, 18)),
    "winograd in groups": (convolution(groups=2, dilation=2), (1, 64, 21, 18)),
    "narrow groups": (convolution(groups=16), (1, 64, 9, 20)),
    "transposed convolution": of_image("y = ConvTranspose<strides=[2,2]>(x, w)", w=floats(8, 16, 4, 4) / 8),
    "average pool": of_image("y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)"),
    "instance norm": of_image("y = InstanceNormalization(x, s, s)", s=floats(8)),
    "local response norm": of_image("y = LRN<size=3>(x)"),
    "linear resize": resize('mode="linear"', 2),
    "cubic resize": resize('mode="cubic"', 2),
    "running sum": of_sequence("y = CumSum(x, a)", a=1),
    "layer norm": of_sequence(
        "n = LayerNormalization(x, s, s) y = MatMul(n, w)", s=floats(16), w=floats(16, 8)
    ),
    "merged products": of_sequence(
        "p = MatMul(x, a) q = MatMul(x, b) y = Concat<axis=1>(p, q)", a=floats(16, 8), b=floats(16, 8, seed=1)
    ),
    "recurrent layer": of_sequence(
        "y = LSTM<hidden_size=4>(x, w, r)", w=floats(1, 16, 16) / 4, r=floats(1, 16, 4) / 2
    ),
    "masked attention": of_sequence(
        """k = Transpose<perm=[0,2,1]>(x) s = MatMul(q, k) m = Where(keep, s, low) p = Softmax(m)
        y = MatMul(p, v)""",
        q=floats(3, 12, 16) / 4,
        v=floats(3, 12, 16, seed=1),
        keep=np.tril(np.ones((12, 12), bool)) & (np.arange(12) % 3 == 0),
        low=f32(-np.inf),
    ),
}


@pytest.mark.parametrize("name", CONTAINED)
def test_a_planted_value_leaves_unrelated_outputs_alone(name):
    model, shape = CONTAINED[name]
    compiled, reference = ingot.compile(model), onnx_runtime(model)
    clean = floats(*shape)
    (expected,) = reference.run(None, {"x": clean})
    for place, poison in zip(
        np.random.default_rng(0).integers(clean.size, size=12), POISONS * 3, strict=True
    ):

        def planted(value, place=place):
            x = clean.copy()
            x.flat[place] = value
            return x

        # No one value shows every dependence, since a clamp may swallow a NaN.
        unrelated = np.all([reference.run(None, {"x": planted(p)})[0] == expected for p in POISONS], axis=0)
        assert unrelated.mean() > 0.3
        np.testing.assert_allclose(
            compiled(planted(poison))[unrelated], expected[unrelated], rtol=2e-5, atol=2e-5
        )


@pytest.mark.parametrize("window", [(3, 3), (2, 2), (5, 5), (1, 3), (3,), (1, 3, 3)], ids=str)
def test_winograd_is_accurate_with_and_without_its_guard(window, tmp_path):
    extents = {1: (400,), 2: (29, 30), 3: (2, 24, 24)}[len(window)]
    model = convolution(window, extents=",".join(map(str, extents)))
    assert "winograd_conv" in optimized(model, tmp_path)
    compiled = ingot.compile(model)
    weights = numpy_helper.to_array(model.graph.initializer[0]).astype(float)

    def exact(x):
        padded = np.pad(x[0].astype(float), [(0, 0), *((taps // 2,) * 2 for taps in window)])
        axes = tuple(range(1, len(window) + 1))
        windows = np.lib.stride_tricks.sliding_window_view(padded, window, axes)
        return np.tensordot(
            weights, windows, ((1, *(a + 1 for a in axes)), (0, *(a + len(window) for a in axes)))
        )

    even = floats(1, 64, *extents)
    assert np.linalg.norm(compiled(even) - exact(even)) < 1.5e-6 * np.linalg.norm(exact(even))

    # Pixels of very different sizes, most of them empty, put patches on both sides of the guard's limit.
    random = np.random.default_rng(0)
    uneven = even * f32(10 ** random.uniform(-3, 3, extents) * (random.random(extents) < 0.4))
    error, size = (np.linalg.norm(y, axis=0) for y in (compiled(uneven)[0] - exact(uneven), exact(uneven)))
    assert np.all(error <= 5e-5 * size)


def test_an_infinity_keeps_its_sign_through_a_convolution(tmp_path):
    assert "winograd_conv" in optimized(convolution(), tmp_path)
    x = floats(1, 64, 20, 20)
    x[0, 5, 7, 7], x[0, 9, 14, 2] = np.inf, 1e37
    assert_agrees(convolution(), x=x)


def padded_convolution(w):
    return model_of("(float[1,64,20,20] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w) }", w=w)


def by_winograd(w, folder):
    assert "winograd_conv" in optimized(padded_convolution(w), folder)
    return ingot.compile(padded_convolution(w))


def assert_outlier_is_contained(compiled, x, channel, outlier, filters):
    """Plants an outlier at the pixel (9, 9), and checks the outputs of `filters` outside its windows."""
    before = compiled(x)[0, filters]
    x[0, channel, 9, 9] = outlier
    after = compiled(x)[0, filters]
    after[..., 8:11, 8:11] = before[..., 8:11, 8:11]
    np.testing.assert_allclose(after, before, atol=2e-5 * min(1, before.std()))


@pytest.mark.parametrize("first_filter", ["ordinary", "reads only that channel", "evenly tiny"])
def test_a_large_channel_with_small_weights_hides_no_outlier(first_filter, tmp_path):
    w, x = floats(64, 64, 3, 3) / 24, floats(1, 64, 20, 20)
    w[:, 0] *= 1e-6
    x[0, 0] *= 1e6
    if first_filter == "reads only that channel":
        w[0, 1:] = 0
    if first_filter == "evenly tiny":
        w[0] = floats(64, 3, 3) * 1e-9
    compiled = (
        by_winograd(w, tmp_path) if first_filter == "ordinary" else ingot.compile(padded_convolution(w))
    )
    assert_outlier_is_contained(compiled, x, 1, -1e7, filters=slice(None))


def test_a_large_channel_hides_no_outlier_from_the_one_filter_that_ignores_it(tmp_path):
    w, x = floats(64, 64, 3, 3) / 24, floats(1, 64, 20, 20)
    w[3, 0], x[0, 0] = 0, 1e9
    assert_outlier_is_contained(by_winograd(w, tmp_path), x, 1, 1e9, filters=3)


def test_an_outlier_is_contained_in_a_channel_that_only_a_faint_filter_reads(tmp_path):
    w, x = floats(64, 64, 3, 3) / 24, floats(1, 64, 20, 20)
    w[:, 5] = 0
    w[0] *= 1e-7
    w[0, 5] = floats(3, 3) * 1e-7
    assert_outlier_is_contained(by_winograd(w, tmp_path), x, 5, 1e9, filters=0)


def test_an_outlier_is_contained_among_inputs_whose_squares_underflow(tmp_path):
    compiled = by_winograd(floats(64, 64, 3, 3) / 24, tmp_path)
    x = floats(1, 64, 20, 20)
    assert_outlier_is_contained(lambda x: compiled(x * f32(2**-110)) * f32(2**110), x, 1, 1e9, slice(None))


def test_heavily_pruned_weights_are_summed_directly(tmp_path):
    w = floats(64, 64, 3, 3) * (floats(64, 64, 1, 1) > 0)
    assert "winograd_conv" not in optimized(padded_convolution(w), tmp_path)


def test_a_masked_tap_hides_a_huge_pixel():
    w, x = floats(64, 64, 3, 3) / 24, floats(1, 64, 20, 20)
    w[:, :, 2] = 0
    x[0, :, 19] = 1e9
    y = ingot.compile(model_of("(float[1,64,20,20] x) => (y) { y = Conv(x, w) }", w=w))(x)
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype(float), (3, 3), (1, 2))
    np.testing.assert_allclose(y[0], np.einsum("ocij,chwij->ohw", w, windows), atol=2e-5)


def test_a_kernel_of_ones_counts_exactly():
    text = "(float[1,32,24,24] x) => (y) { c = Conv<pads=[1,1,1,1]>(x, w) a = Div(c, n) y = Floor(a) }"
    x = (floats(1, 32, 24, 24) > 0).astype(f32)
    assert_agrees(model_of(text, w=np.ones((32, 32, 3, 3), f32), n=f32(49)), tolerance=0, x=x)


def test_a_scaled_input_is_counted_exactly():
    text = "(float[50,49] x) => (y) { a = Div(x, n) y = MatMul(a, w) }"
    x = np.tril(np.full((50, 49), 49, f32))
    assert_agrees(model_of(text, w=np.ones((49, 3), f32), n=f32(49)), tolerance=0, x=x)


@pytest.mark.parametrize(
    "body",
    [
        "c = Mul(x, half) d = Sub(c, shift) y = MatMul(d, w)",
        "d = Sub(x, mean) c = Mul(d, half) y = MatMul(c, w)",
    ],
)
def test_a_large_offset_comes_off_before_a_product(body):
    model = model_of(
        f"(float[4,64] x) => (y) {{ {body} }}",
        w=floats(64, 16) / 8,
        half=f32(0.5),
        shift=f32(50662.5),
        mean=f32(101325),
    )
    assert_agrees(model, x=floats(4, 64) + f32(101325))


def test_batch_norm_takes_a_large_mean_off_first():
    text = "(float[4,3,5] x) => (y) { y = BatchNormalization<epsilon=0.0>(x, s, b, m, v) }"
    scale, bias, mean = floats(3), floats(3, seed=1), np.full(3, 101325, f32)
    x = floats(4, 3, 5) + f32(101325)
    y = ingot.compile(model_of(text, s=scale, b=bias, m=mean, v=np.full(3, 9, f32)))(x)
    np.testing.assert_allclose(y, (x.astype(float) - 101325) / 3 * scale[:, None] + bias[:, None], atol=1e-6)


@pytest.mark.parametrize("body", ["c = MatMul(x, w) y = Mul(c, s)", "c = Mul(x, s) y = MatMul(c, w)"])
@pytest.mark.parametrize(("weight", "scale", "size"), [(1e10, 1e30, 1e-35), (1e-20, 1e-25, 1e36)])
def test_a_scale_stays_out_of_weights_that_it_would_take_out_of_range(body, weight, scale, size):
    w, x = floats(64, 16) * f32(weight), floats(4, 64) * f32(size)
    y = ingot.compile(model_of(f"(float[4,64] x) => (y) {{ {body} }}", w=w, s=f32(scale)))(x)
    exact = x.astype(float) @ w * scale
    np.testing.assert_allclose(y, exact, atol=1e-5 * abs(exact).max())


@pytest.mark.parametrize("zero", [0.0, -0.0])
@pytest.mark.parametrize("operation", ["Add(x, z)", "Add(z, x)", "Sub(x, z)"])
def test_adding_a_zero_gives_the_right_sign(operation, zero):
    model = model_of(f"(float[3] x) => (y) {{ s = {operation} y = Reciprocal(s) }}", z=f32(zero))
    x = np.array([-0.0, 0, 2], f32)
    wanted = x - f32(zero) if operation.startswith("Sub") else x + f32(zero)
    np.testing.assert_array_equal(np.signbit(ingot.compile(model)(x)), np.signbit(wanted))


def attention(scores, weights="w = Identity(p)", **constants):
    inputs = "float[1,8,16] q, float[1,16,8] k, float[1,8,16] v, float[8,8] b"
    return model_of(
        f"({inputs}) => (y) {{ {scores} p = Softmax(s) {weights} y = MatMul(w, v) }}", **constants
    )


def attention_feed(**changes):
    return {
        "q": floats(1, 8, 16),
        "k": floats(1, 16, 8),
        "v": floats(1, 8, 16, seed=1),
        "b": floats(8, 8),
    } | changes


@pytest.mark.parametrize("fill", [-np.inf, -1e4])
def test_a_mask_hides_whatever_bias_is_behind_it(fill, tmp_path):
    keep = ~np.eye(8, dtype=bool)
    model = attention("t = MatMul(q, k) u = Add(t, b) s = Where(keep, u, low)", keep=keep, low=f32(fill))
    assert " attention(" in optimized(model, tmp_path)
    assert_agrees(model, **attention_feed(b=np.where(keep, floats(8, 8), np.array(POISONS * 2, f32))))


def test_a_guard_after_softmax_zeroes_every_row_of_nan(tmp_path):
    model = attention("t = MatMul(q, k) s = Add(t, b)", "n = IsNaN(p) w = Where(n, zero, p)", zero=f32(0))
    assert " attention(" in optimized(model, tmp_path)
    bias = floats(8, 8)
    bias[1], bias[3, 2], bias[5, 7] = -np.inf, np.nan, np.inf
    assert_agrees(model, **attention_feed(b=bias))


def test_a_scale_that_keeps_scores_in_range_stays_before_them():
    model = attention("r = Mul(q, c) s = MatMul(r, k)", c=f32(1e-38))
    assert_agrees(model, **attention_feed(q=floats(1, 8, 16) * f32(1e20), k=floats(1, 16, 8) * f32(1e18)))


@pytest.mark.parametrize("queries", [1, 6])
def test_attention_over_a_long_context_is_accurate(queries):
    text = """(float[1,m,4] q, float[1,n,4] k, float[1,n,4] v) => (y) {
      y = Attention<q_num_heads=1, kv_num_heads=1>(q, k, v) }"""
    keys = np.zeros((1, 500_000, 4), f32)
    y = ingot.compile(model_of(text, 23))(floats(1, queries, 4), keys, keys + f32(0.1))
    np.testing.assert_allclose(y, 0.1, rtol=2e-5)


def test_products_with_weights_of_two_dtypes_stay_apart():
    program = ingot.parse("""ingot 1
      function main(x: u8[1, 2]) {
        a = constant(value = i8[2, 2] {1, 2, 3, 4})
        b = constant(value = i16[2, 2] {500, 600, 700, 800})
        p = matmul(x, a, widens = true)
        q = matmul(x, b, widens = true)
        s = reduce_min(p, axes = [1])
        t = reduce_min(q, axes = [1])
        return s, t
      }""")
    assert [y.item() for y in ingot.compile(program)(np.array([[1, 2]], np.uint8))] == [7, 1900]
