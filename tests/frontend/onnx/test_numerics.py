"""What the conformance suite misses: edge values, old opsets, symbolic dims and random numbers."""

import ingot
import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from tests.helpers.onnx_models import TARGETS, Case, Weight, assert_agrees, floats, integers

on_each_target = pytest.mark.parametrize("target", TARGETS)


def run(case, target="cpu"):
    model, feed = case.build()
    return next(iter(ingot.compile(model, target=target).run(feed).values()))


NARROW = [
    *("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
    *("float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn", "int4", "uint4", "int2", "uint2", "float8_e8m0fnu"),
]


def every_value(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", NARROW)
def test_narrow_dtypes_widen_as_inputs_and_as_weights(name):
    values = every_value(name)[1:]  # an odd number, which leaves a packed byte part full
    for operand in (values, Weight(values)):
        wide = run(Case("Cast", operand, to=TensorProto.FLOAT, opset=28))
        np.testing.assert_array_equal(wide, values.astype(np.float32))


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:overflow")
@pytest.mark.parametrize("name", [name for name in NARROW if name.startswith("float") and "m0" not in name])
def test_narrow_floats_round_ties_to_even(name):
    values = every_value(name)
    exact = np.unique(values.astype(np.float32))
    exact = exact[np.isfinite(exact)]
    ties = (exact[1:] + exact[:-1]) / 2
    x = np.concatenate([exact, ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf), exact * 3])
    to = helper.np_dtype_to_tensor_dtype(values.dtype)
    y = run(Case("Cast", x, to=to, saturate=0, opset=28))
    assert y.dtype == values.dtype
    np.testing.assert_array_equal(y.astype(np.float32), x.astype(y.dtype).astype(np.float32))
    doubles = ingot.compile(Case("Identity", y, opset=28).build()[0], target="interpreter")(x.astype(float))
    np.testing.assert_array_equal(doubles.astype(np.float32), y.astype(np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["Acos", "Acosh", "Asin", "Asinh", "Atanh", "Cosh", "Sinh", "Tan"])
def test_functions_are_accurate_to_the_ends_of_their_domains(name, dtype):
    sizes = [0, 1e-30, 1e-5, 0.3, 1 - 1e-7, 1, 1 + 1e-7, 2.5, 39, 89, 710, 1e5, 3e9, 3e38, np.inf, np.nan]
    x = np.array([*sizes, *np.negative(sizes)], dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name.lower().replace("a", "arc", name[0] == "A"))(
            x.astype(np.longdouble)
        ).astype(dtype)
    np.testing.assert_allclose(run(Case(name, x)), expected, rtol=8 * np.finfo(dtype).eps)


@on_each_target
def test_remainders_take_the_right_sign(target):
    x = np.array([-7, 7, -7, 7, -64, -(2**31), -(2**31)], np.int32)
    y = np.array([4, -4, -4, 4, 16, -1, 3], np.int32)
    assert run(Case("Mod", x, y), target).tolist() == [1, -1, -3, 3, 0, 0, 1]
    assert run(Case("Mod", x, y, fmod=1), target).tolist() == [-3, 3, -3, 3, 0, 0, -2]
    assert run(Case("Mod", x, Weight(np.array(16, np.int32))), target).tolist() == [9, 7, 9, 7, 0, 0, 0]
    with pytest.raises(ingot.Error, match="divided by zero"):
        run(Case("Mod", x, y * 0), target)


@on_each_target
def test_integer_dot_products_are_exact(target):
    # Each pair of products is beyond 16 bits, and the odd total is beyond the integers of a float32.
    left, right = np.full((1, 1001), 255, np.uint8), np.tile(np.array([127, -128], np.int8), (1001, 1))
    assert run(Case("MatMulInteger", left, Weight(right)), target).tolist() == [[32417385, -32672640]]


@on_each_target
def test_quantizing_rounds_ties_to_even_before_the_zero_point(target):
    x = np.array([-0.625, -0.125, 0.125, 0.375, 0.625, 1e9, -np.inf], np.float32)
    case = Case("QuantizeLinear", x, Weight(np.array(0.25, np.float32)), Weight(np.array(3, np.int8)))
    assert run(case, target).tolist() == [1, 3, 3, 5, 5, 127, -128]


@on_each_target
def test_normalization_keeps_a_small_spread_about_a_large_mean(target):
    x = np.array([[[-3, -1, 1, 3]]], np.float32) + 60000
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    for case in (
        Case("LayerNormalization", x, one),
        Case("InstanceNormalization", x, one, zero),
        Case("GroupNormalization", x, one, zero, num_groups=1),
        Case("MeanVarianceNormalization", x, axes=[2]),
    ):
        np.testing.assert_allclose(run(case, target), (x - 60000) / np.sqrt(5), rtol=1e-5)


def quantized(*shape, dtype=np.uint8):
    return integers(*shape, low=0, high=100, dtype=dtype)


def scales(*shape):
    return np.asarray(np.abs(floats(*shape)) / 16 + 0.01, np.float32)


IMAGE = floats(2, 6, 3, 5)
CASES = {
    "group_norm_18": Case("GroupNormalization", IMAGE, floats(3), floats(3, seed=1), num_groups=3, opset=18),
    "hardmax_11": Case("Hardmax", IMAGE, axis=2, opset=11),
    "instance_norm": Case("InstanceNormalization", IMAGE, floats(6), floats(6, seed=1)),
    "batch_norm_by_position": Case("BatchNormalization", IMAGE, *[scales(6, 3, 5)] * 4, spatial=0, opset=7),
    "lrn": Case("LRN", IMAGE, size=3, alpha=0.5),
    "einsum_chain": Case("Einsum", floats(2, 3, 4), floats(4, 5), floats(5, 5, 2), equation="bij,jk,kkb->ib"),
    "einsum_implicit": Case("Einsum", floats(2, 3, 4), floats(1, 4, 5), equation="...zj,...ja"),
    "einsum_outer": Case("Einsum", floats(3), floats(4, 2), equation="i,jk->ji"),
    "part_full_block": Case("DequantizeLinear", quantized(2, 7), scales(2, 3), quantized(2, 3), block_size=3),
    "quantize_blocks": Case(
        "QuantizeLinear", floats(7, 2), scales(3, 2), quantized(3, 2), axis=0, block_size=3
    ),
    "conv_by_channel": Case(
        "QLinearConv",
        *(
            quantized(1, 2, 5, 5),
            scales(),
            quantized(),
            quantized(3, 2, 3, 3),
            scales(3),
            np.full(3, 50, np.uint8),
        ),
        *(np.array(0.25, np.float32), quantized(), quantized(3, dtype=np.int32)),
        pads=[1, 1, 1, 1],
    ),
    "grouped_attention": Case(
        "Attention", floats(2, 4, 3, 8), floats(2, 2, 3, 8), floats(2, 2, 3, 6), is_causal=1, opset=23
    ),
    "rotary": Case("RotaryEmbedding", floats(1, 2, 3, 8), floats(1, 3, 4), floats(1, 3, 4, seed=1), opset=23),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime_on_symbolic_dims(name):
    model, feed = CASES[name].build("symbolic")
    assert_agrees(model, "cpu", feed)


@pytest.mark.parametrize(
    ("name", "elements", "size"),
    [
        *[("q1_0", 128, 18), ("q2_0", 64, 18), ("q4_1", 32, 20), ("q5_0", 32, 22), ("q8_0", 32, 34)],
        *[("q8_1", 32, 36), ("q2_k", 256, 84), ("q3_k", 256, 110), ("q4_k", 256, 144), ("q5_k", 256, 176)],
        *[("q6_k", 256, 210), ("q8_k", 256, 292), ("iq4_xs", 256, 136), ("tq2_0", 256, 66)],
    ],
)
def test_gguf_blocks_decode_as_in_the_reference(name, elements, size):
    # Without this bit, no scale is huge or NaN.
    data = integers(3 * size, low=0, high=256, dtype=np.uint8) & np.tile(np.uint8([255, 191]), 3 * size // 2)
    case = Case("DequantizePacked", data, format=f"gguf:{name}", shape=[3, elements], opset=29)
    model, feed = case.build()
    np.testing.assert_allclose(run(case), ReferenceEvaluator(model).run(None, feed)[0], rtol=1e-6)


@pytest.mark.parametrize("name", ["part_full_block", "quantize_blocks"])
def test_quantization_stays_whole_and_round_trips_as_text(name):
    text = str(ingot.read(CASES[name].build()[0]))
    assert "quantize(" in text
    assert str(ingot.parse(text)) == text


def test_random_numbers_have_their_distributions():
    count = 40000
    normal = run(Case("RandomNormalLike", floats(count), mean=2.0, scale=3.0))
    np.testing.assert_allclose([normal.mean(), normal.std(), np.mean(normal > 5)], [2, 3, 0.1587], rtol=0.04)
    assert abs(np.corrcoef(normal[1:], normal[:-1])[0, 1]) < 0.02
    uniform = run(Case("RandomUniform", shape=[count], low=-1.0, high=3.0))
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.25, 0.5, 1]), [-1, 0, 1, 3], atol=0.04)
    assert run(Case("Bernoulli", np.full(count, 0.2, np.float32))).mean() == pytest.approx(0.2, abs=0.01)
    classes = run(Case("Multinomial", np.log(np.float32([[1, 3, 6]])), sample_size=count))
    np.testing.assert_allclose(np.bincount(classes[0]) / count, [0.1, 0.3, 0.6], atol=0.01)
    dropped = run(Case("Dropout", np.ones(count, np.float32), np.array(0.75, np.float32), np.array(True)))
    assert set(dropped) == {0, 4}
    assert dropped.mean() == pytest.approx(1, abs=0.04)
