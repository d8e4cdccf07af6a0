"""Each quantized operator, against ONNX Runtime. Signed weights have seven bits, since its products of eight
saturate on a CPU without VNNI."""

import ingot
import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from tests.helpers.command import output_of
from tests.helpers.onnx_models import (
    Case,
    Weight,
    assert_agrees,
    assert_same,
    floats,
    integers,
    onnx_runtime,
    parse,
)
from tests.helpers.quantizable import relative_error


def kernels_of(model, tmp_path):
    onnx.save(model, tmp_path / "model.onnx")
    return output_of(f"show {tmp_path}/model.onnx --stage fused")


def contrib(operator, *operands, **attributes):
    return Case(operator, *operands, domain="com.microsoft", **attributes)


def octets(*shape, seed=0):
    return integers(*shape, low=0, high=256, dtype=np.uint8, seed=seed)


def signed(*shape, seed=0):
    return integers(*shape, low=-64, high=64, dtype=np.int8, seed=seed)


def scales(*shape, about=0.02, seed=0, dtype=np.float32):
    return Weight(np.asarray(about * np.exp(floats(*shape, seed=seed) / 4), dtype))


def pair(scale, zero, dtype=np.uint8):
    return Weight(np.array(scale, np.float32)), Weight(np.array(zero, dtype))


def constant(*arrays):
    return map(Weight, arrays)


def softmax(axis, opset):
    case = contrib("QLinearSoftmax", IMAGE, *IN, *pair(1 / 256, 0), axis=axis)
    case.node.attribute.append(helper.make_attribute("opset", opset))
    return case


def n_bits(x, bits, zero_points=None, bias=None, *, columns=5, block_size=16, wrap=Weight, **attributes):
    blocks = -(-x.shape[-1] // block_size)
    return contrib(
        "MatMulNBits",
        x,
        wrap(octets(columns, blocks, block_size * bits // 8)),
        scales(columns, blocks, about=2.0**-bits, dtype=x.dtype),
        zero_points if zero_points is None else wrap(zero_points),
        attributes.pop("g_idx", None),
        bias,
        **{"K": x.shape[-1], "N": columns, "bits": bits, "block_size": block_size} | attributes,
    )


IN, OTHER, OUT = pair(0.0213, 121), pair(0.0171, 90), pair(0.0319, 110)
X, Y, IMAGE = octets(3, 20), octets(20, seed=1), octets(2, 6, 5, 7)
MATRIX = (Weight(signed(20, 6)), scales(6, about=0.003), Weight(np.zeros(6, np.int8)))
BIAS = Weight(integers(6, low=-3000, high=3000, dtype=np.int32))
FILTER = (Weight(octets(6, 7, 3, 3)), scales(6, about=0.001), Weight(np.array(125, np.uint8)))
IDS = integers(2, 3, low=0, high=2, dtype=np.int32)
POSITIONS = np.array([[4, 0, -1], [2, 5, -6]])

# These operators give quantized values, which may differ by a step.
QUANTIZED = {
    "add": contrib("QLinearAdd", X, *IN, Y, *OTHER, *OUT),
    "multiply": contrib("QLinearMul", X, *IN, Weight(Y), *OTHER, *OUT),
    "sigmoid": contrib("QLinearSigmoid", X, *IN, *pair(1 / 256, 0)),
    "leaky": contrib("QLinearLeakyRelu", X, *IN, *OUT, alpha=0.2),
    "without_zeros": contrib("QLinearLeakyRelu", signed(3, 20), IN[0], None, OUT[0], None, alpha=0.5),
    "softmax": softmax(axis=1, opset=13),
    "old_softmax": softmax(axis=2, opset=11),
    "where": contrib("QLinearWhere", X > 100, X[::-1], *IN, Y, *OTHER, *OUT),
    "concat": contrib("QLinearConcat", *OUT, X, *IN, octets(3, 2), *OTHER, X, *OUT, axis=-1),
    "pool": contrib("QLinearAveragePool", IMAGE, *IN, *OUT, kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
    "pool_last": contrib(
        "QLinearAveragePool",
        *(IMAGE, *IN, *OUT),
        kernel_shape=[3, 3],
        pads=[1, 1, 1, 1],
        strides=[2, 1],
        count_include_pad=1,
        channels_last=1,
    ),
    "global_pool": contrib("QLinearGlobalAveragePool", IMAGE, *IN, *pair(0.004, 100)),
    "global_pool_last": contrib("QLinearGlobalAveragePool", IMAGE, *IN, *pair(0.004, 100), channels_last=1),
    "max_pool_last": contrib("NhwcMaxPool", IMAGE, kernel_shape=[2, 3]),
    "conv_last": contrib("QLinearConv", IMAGE, *IN, *FILTER, *OUT, BIAS, pads=[1, 0, 1, 2], channels_last=1),
    "gemm": contrib("QGemm", X.T, *IN, *MATRIX, BIAS, *OUT, transA=1, alpha=0.5),
    "matmul": Case("QLinearMatMul", octets(2, 3, 20), *IN, *MATRIX, *OUT),
    "matmul_of_inputs": Case(
        "QLinearMatMul", octets(2, 3, 20), *IN, octets(2, 20, 4), *OTHER, *pair(0.3, 99)
    ),
    "quantize": contrib(
        "QuantizeLinear", floats(3, 4), scales(4, about=1e-4), Weight(np.zeros(4, np.int16)), axis=1
    ),
}

NUMBERS = {
    "dequantize": contrib("DequantizeLinear", X.astype(np.uint16) * 99, *pair(0.001, 9000, np.uint16)),
    "gemm": contrib("QGemm", X, *IN, Weight(MATRIX[0].value.T), *MATRIX[1:], BIAS, transB=1),
    "integer_conv": Case("ConvInteger", octets(2, 7, 5, 4), FILTER[0], IN[1], FILTER[2], pads=[1, 2, 0, 1]),
    "integer_columns": Case("MatMulInteger", X, Weight(octets(20, 6)), IN[1], Weight(octets(6))),
    "integer_stacks": Case("MatMulInteger", octets(2, 3, 20), octets(2, 20, 6), IN[1], octets(2, 1, 6)),
    "dynamic_matmul": contrib("DynamicQuantizeMatMul", floats(2, 3, 20), *MATRIX, Weight(floats(6))),
    "matmul_to_float": contrib(
        "MatMulIntegerToFloat", X, MATRIX[0], IN[0].value, MATRIX[1], IN[1].value, None, floats(6)
    ),
    "attention": contrib(
        "QAttention",
        *(octets(2, 3, 16), Weight(signed(16, 48)), Weight(floats(48)), IN[0], scales(48, about=0.004)),
        *(np.array([2, 3], np.int32), IN[1], Weight(np.zeros(48, np.int8))),
        num_heads=2,
    ),
    "embedding": contrib(
        "QEmbedLayerNormalization",
        *(IDS * 4, 1 - IDS, *constant(octets(5, 16), octets(4, 16), octets(2, 16), octets(16), Y[:16])),
        np.array([[1, 1, 0], [1, 1, 1]], np.int32),
        *(scales(seed=seed) for seed in range(5)),
        *(Weight(octets(seed=seed)) for seed in range(5)),
        outputs=2,
    ),
    "two_bits": n_bits(floats(2, 3, 64), 2),
    "four_bits_partial_block": n_bits(floats(2, 40), 4, octets(5, 2)),
    "four_bits_flat_zeros": n_bits(floats(1, 96), 4, octets(37 * 2), columns=37, block_size=32),
    "four_bits_float_zeros": n_bits(floats(2, 40), 4, 8 + floats(5, 3), floats(5)),
    "four_bits_as_inputs": n_bits(floats(2, 48), 4, octets(5, 2), wrap=np.asarray),
    "four_bits_f16": n_bits(floats(2, 32, dtype=np.float16), 4),
    "four_bits_long_blocks": n_bits(floats(2, 600), 4, octets(5, 2), block_size=256),
    "four_bits_level_three": n_bits(floats(2, 64), 4, block_size=32, accuracy_level=3),
    "eight_bits": n_bits(floats(2, 3, 32), 8, None, floats(5), block_size=32),
    "gather_bytes": contrib(
        "GatherBlockQuantized",
        Weight(octets(5, 24)),
        POSITIONS,
        scales(5, 3),
        Weight(octets(5, 2)),
        block_size=16,
    ),
    "gather_whole_bytes": contrib(
        "GatherBlockQuantized", Weight(octets(5, 32)), POSITIONS, scales(5, 2), bits=8, block_size=16
    ),
    "gather_along_blocks": contrib(
        "GatherBlockQuantized",
        *(Weight(integers(3, 20, dtype=ml_dtypes.int4)), np.array([19, 3]), scales(3, 2)),
        gather_axis=1,
        block_size=16,
    ),
}


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_results_are_within_a_step(name):
    model, feed = QUANTIZED[name].build(QUANTIZED[name].forms[-1])
    (expected,) = onnx_runtime(model).run(None, feed)
    (actual,) = ingot.compile(model).run(feed).values()
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert len(np.unique(expected)) > 4
    np.testing.assert_allclose(actual.astype(int), expected.astype(int), rtol=0, atol=1)
    assert np.mean(actual == expected) > 0.9


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_agree(name):
    model, feed = NUMBERS[name].build(NUMBERS[name].forms[-1])
    assert_agrees(model, "cpu", feed)


@pytest.mark.parametrize(
    ("bits", "zero_points", "depth", "block_size"),
    [(4, None, 96, 32), (4, octets(21, 2), 96, 32), (8, None, 200, 128), (2, None, 72, 16)],
)
def test_accuracy_level_4_rounds_the_activations_to_int8(tmp_path, bits, zero_points, depth, block_size):
    x = floats(7, depth)
    (model, feed), (exact, _) = (
        n_bits(x, bits, zero_points, columns=21, block_size=block_size, accuracy_level=level).build()
        for level in (4, 0)
    )
    (actual,) = ingot.compile(model).run(feed).values()
    assert_same(actual, ingot.compile(model, "interpreter")(x))
    (expected,) = onnx_runtime(exact).run(None, feed)
    assert 1e-3 < relative_error(actual, expected) < 0.01
    # ONNX Runtime rounds by the weights' blocks.
    if block_size == 32:
        assert relative_error(actual, onnx_runtime(model).run(None, feed)[0]) < 1e-4
    assert "encode_activations" in kernels_of(model, tmp_path)


def test_a_gradient_passes_through_the_rounding_of_accuracy_level_4():
    def gradient(level):
        model, feed = n_bits(floats(3, 64), 4, block_size=32, accuracy_level=level).build()
        model.graph.node.append(helper.make_node("ReduceSum", ["y0"], ["loss"], keepdims=0))
        model.graph.output[0].name = "loss"
        return ingot.compile(ingot.grad(model, "x0"), "interpreter").run(feed)["dloss_dx0"]

    assert_same(gradient(4), gradient(0))


def test_accuracy_level_4_takes_half_precision():
    model, feed = n_bits(floats(3, 64, dtype=np.float16), 4, block_size=32, accuracy_level=4).build()
    (actual,), (expected,) = ingot.compile(model).run(feed).values(), onnx_runtime(model).run(None, feed)
    assert actual.dtype == np.float16
    assert relative_error(actual.astype(np.float32), expected) < 0.01


def test_a_half_precision_product_decodes_its_weights_in_registers(tmp_path):
    model, feed = n_bits(
        floats(3, 256, dtype=np.float16), 4, octets(300, 4), columns=300, block_size=32
    ).build()
    assert_agrees(model, "cpu", feed)
    assert "block_product" in kernels_of(model, tmp_path)


@pytest.mark.parametrize(
    ("scale", "zero_points", "is_packed"),
    [
        (0.01, np.full(256, 7, np.uint8), True),
        (0.01, octets(256), False),
        (4, np.full(256, 7, np.uint8), False),
    ],
)
def test_weights_with_scales_along_the_depth_are_not_expanded_in_each_run(
    tmp_path, scale, zero_points, is_packed
):
    q, steps = octets(256, 300), np.float32(scale) * (1 + np.arange(256, dtype=np.float32) / 256)
    q[0] = zero_points[0]  # The huge input below meets only zeros, so it must not change the result.
    model = parse(
        """g (float[n, 256] x) => (float[n, 300] y) {
            w = DequantizeLinear<axis = 0>(q, s, z)
            y = MatMul(x, w)
        }""",
        q=q,
        s=steps,
        z=zero_points,
    )
    x = floats(3, 256)
    x[:, 0] = 1e38
    expected = x @ ((q.astype(float) - zero_points[:, None]) * steps[:, None])
    assert relative_error(ingot.compile(model)(x), expected) < 1e-6
    kernels = kernels_of(model, tmp_path)
    assert kernels.count("= fused(") == 1 + is_packed
    assert ("block_product" in kernels) == is_packed


@pytest.mark.parametrize(
    ("name", "elements", "size", "is_constant", "dtype"),
    [
        ("q4_k", 256, 144, True, np.float32),
        ("q8_0", 32, 34, True, np.float16),
        ("q5_1", 32, 24, False, np.float32),
        ("q2_0", 64, 18, False, np.float32),
        ("q6_k", 256, 210, False, np.float32),
    ],
)
def test_a_product_decodes_gguf_blocks_in_registers(tmp_path, name, elements, size, is_constant, dtype):
    rows, depth = 70, 512
    # Without these bits, every scale is less than 2^-7.
    data = octets(rows * depth // elements * size // 2, 2) & np.uint8([255, 0x9F])
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    decoding = Case(
        "DequantizePacked",
        *[Weight(data.ravel()) if is_constant else data.ravel()],
        format=f"gguf:{name}",
        shape=[rows, depth],
        output_dtype=kind,
        opset=29,
    )
    model, feed = decoding.build()
    (weights,) = ReferenceEvaluator(model).run(None, feed)
    model.graph.node.append(helper.make_node("Gemm", ["x", "y0"], ["y"], transB=1))
    model.graph.input.append(helper.make_tensor_value_info("x", kind, ["n", depth]))
    model.graph.output[0].name = "y"
    x = floats(3, depth, dtype=dtype)
    actual = ingot.compile(model).run(feed | {"x": x})["y"]
    assert actual.dtype == dtype
    assert relative_error(actual, x.astype(float) @ weights.T) < (1e-6 if dtype == np.float32 else 1e-3)
    text = kernels_of(model, tmp_path)
    assert "block_product" in text
    assert "decode_blocks" not in text


@pytest.mark.parametrize("shape", [[96], [2, 9, 32], [1, 2, 1, 64], [0, 32]])
@pytest.mark.parametrize("wrap", [Weight, np.asarray])
def test_gguf_blocks_may_have_any_shape(shape, wrap):
    data = octets(int(np.prod(shape)) // 32 * 9, 2) & np.uint8([255, 0xBF])
    model, feed = Case(
        "DequantizePacked", wrap(data.ravel()), format="gguf:q4_0", shape=shape, opset=29
    ).build()
    scales, nibbles = np.split(data.reshape(-1, 18), [2], axis=1)
    expected = (np.hstack([nibbles & 15, nibbles >> 4]) - np.float32(8)) * scales.copy().view(np.float16)
    np.testing.assert_array_equal(ingot.compile(model).run(feed)["y0"], expected.reshape(shape), strict=True)


@pytest.mark.parametrize("form", ["fixed", "symbolic"])
@pytest.mark.parametrize("shape", [(3,), (2, 3, 1)])
def test_rows_may_have_their_own_zero_points(form, shape):
    left, right, zeros = octets(2, 3, 20), signed(20, 6), octets(*shape)
    model, feed = Case("MatMulInteger", left, Weight(right), zeros).build(form)
    expected = (left.astype(np.int32) - zeros.reshape(-1, 3, 1)) @ right
    np.testing.assert_array_equal(ingot.compile(model).run(feed)["y0"], expected, strict=True)


@pytest.mark.parametrize("by", [(2,), (2, 32)])
def test_a_quantized_lstm_is_the_lstm_of_its_weights(by, tmp_path):
    weights = [octets(2, 6, 32) // 2, octets(2, 8, 32) // 2]
    parameters = [(scales(*by, about=0.01, seed=i).value, np.full(by, 60 + i, np.uint8)) for i in range(2)]
    numbers = [
        ((each.astype(np.float32) - zero.reshape(2, 1, -1)) * scale.reshape(2, 1, -1)).transpose(0, 2, 1)
        for each, (scale, zero) in zip(weights, parameters, strict=True)
    ]
    x, bias = floats(4, 3, 6), Weight(floats(2, 64))
    attributes = {"hidden_size": 8, "direction": "bidirectional", "outputs": 3}
    plain, feed = Case("LSTM", x, *constant(*numbers), bias, **attributes).build()
    rest = (bias, None, None, None, None, *constant(*parameters[0], *parameters[1]))
    model, _ = contrib("DynamicQuantizeLSTM", x, *constant(*weights), *rest, **attributes).build()
    results = list(ingot.compile(model).run(feed).values())
    for actual, expected in zip(results, onnx_runtime(plain).run(None, feed), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5, strict=True)
    # ONNX Runtime quantizes the activations too.
    np.testing.assert_allclose(results[0], onnx_runtime(model).run(None, feed)[0], atol=0.03)
    onnx.save(model, tmp_path / "lstm.onnx")
    assert output_of(f"show {tmp_path}/lstm.onnx --stage fused").count("= block_product(") == 4


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (n_bits(floats(2, 32), 4, g_idx=np.zeros(32, np.int32)), "g_idx is not supported"),
        (n_bits(floats(2, 32), 4, weight_prepacked=1), "weight_prepacked = 1 is not supported"),
        (n_bits(floats(2, 32), 3), "bits = 3 is not supported"),
        (n_bits(floats(2, 32), 4, K=48), r"B, u8\[5, 2, 8\], does not hold u4\[5, 48\]"),
        (n_bits(floats(2, 48), 4, octets(5, 1)), r"zero_points, u8\[5, 1\], does not hold u4\[5, 3\]"),
        (contrib("QLinearSigmoid", X, scales(20), None, *OUT), "one scale and one zero point"),
        (contrib("QLinearSigmoid", X, *IN, *OUT, slope=2), 'attribute "slope" is not supported'),
        (Case("MatMulInteger", floats(2, 20), signed(20, 6)), "where it takes integers"),
    ],
)
def test_refusals_name_the_cause(case, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.compile(case.build()[0])
