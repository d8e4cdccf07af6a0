"""Small networks in each form that ONNX Runtime's quantizers write."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import ingot
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from tests.helpers.command import output_of
from tests.helpers.onnx_models import floats, integers, onnx_runtime, parse


@dataclass
class Network:
    graph: str
    weights: dict[str, tuple[int, ...]]
    draw: Callable[[int], np.ndarray]
    weighted_products: int

    def model(self):
        model = parse(self.graph)
        del model.opset_import[1:]
        for seed, (name, shape) in enumerate(self.weights.items()):
            depth = np.prod(shape[1:]) if len(shape) == 4 else shape[0]
            values = floats(*shape, seed=seed) / np.float32(np.sqrt(depth))
            model.graph.initializer.append(numpy_helper.from_array(values, name))
        return onnx.shape_inference.infer_shapes(model)


# The pools average odd counts of integers, so that no mean is a tie.
CNN = Network(
    """cnn (float[batch, 3, 10, 10] x) => (float[batch, 10] y) {
      a = Conv<pads = [1, 1, 1, 1]>(x, stem, stem_bias)
      b = Relu(a)
      c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
      d = Conv<pads = [1, 1, 1, 1], group = 16>(c, depthwise, depthwise_bias)
      e = Relu(d)
      f = Conv(e, pointwise, pointwise_bias)
      g = Add(f, c)
      h = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(g)
      i = Concat<axis = 1>(h, e)
      j = Conv(i, mix)
      k = GlobalAveragePool(j)
      l = Flatten(k)
      y = Gemm<transB = 1>(l, head, head_bias)
    }""",
    {
        **{
            "stem": (16, 3, 3, 3),
            "depthwise": (16, 1, 3, 3),
            "pointwise": (16, 16, 1, 1),
            "mix": (24, 32, 1, 1),
        },
        **{"head": (10, 24), "head_bias": (10,)},
        **dict.fromkeys(["stem_bias", "depthwise_bias", "pointwise_bias"], (16,)),
    },
    lambda seed: floats(2, 3, 10, 10, seed=seed),
    weighted_products=5,
)

MLP = Network(
    """mlp (float[batch, 40] x) => (float[batch, 10] y) {
      a = MatMul(x, first)
      b = Add(a, first_bias)
      c = Relu(b)
      d = MatMul(c, second)
      e = LeakyRelu<alpha = 0.1>(d)
      y = MatMul(e, third)
    }""",
    {"first": (40, 48), "first_bias": (48,), "second": (48, 33), "third": (33, 10)},
    lambda seed: floats(3, 40, seed=seed),
    weighted_products=3,
)

TRANSFORMER = Network(
    """transformer (int64[1, tokens] x) => (float[1, tokens, 32] y)
      <int64[4] split = {1, -1, 2, 16}, int64[3] merge = {1, -1, 32}> {
      embedded = Gather(table, x)
      normal = LayerNormalization(embedded, gain)
      q = MatMul(normal, query)
      k = MatMul(normal, key)
      v = MatMul(normal, value)
      q_heads = Reshape(q, split)
      k_heads = Reshape(k, split)
      v_heads = Reshape(v, split)
      queries = Transpose<perm = [0, 2, 1, 3]>(q_heads)
      keys = Transpose<perm = [0, 2, 3, 1]>(k_heads)
      values = Transpose<perm = [0, 2, 1, 3]>(v_heads)
      scores = MatMul(queries, keys)
      shares = Softmax<axis = -1>(scores)
      heads = MatMul(shares, values)
      joined = Transpose<perm = [0, 2, 1, 3]>(heads)
      attended = Reshape(joined, merge)
      sum = Add(attended, embedded)
      wide = MatMul(sum, up)
      gate = Sigmoid(wide)
      active = Mul(wide, gate)
      y = MatMul(active, down)
    }""",
    {
        **{"table": (20, 32), "gain": (32,), "up": (32, 64), "down": (64, 32)},
        **dict.fromkeys(["query", "key", "value"], (32, 32)),
    },
    lambda seed: integers(1, 7, low=0, high=20, seed=seed),
    weighted_products=5,
)


UPSAMPLER = Network(
    """upsampler (float[batch, 8, 4, 4] x) => (float[batch, 6, 16, 16] y) <float[4] twice = {1, 1, 2, 2}> {
      a = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(x, spread, spread_bias)
      b = Relu(a)
      c = Resize<mode = "nearest">(b, , twice)
      y = Conv(c, mix)
    }""",
    {"spread": (8, 16, 4, 4), "spread_bias": (16,), "mix": (6, 16, 1, 1)},
    lambda seed: floats(1, 8, 4, 4, seed=seed),
    weighted_products=2,
)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, network):
        self.feeds = ({"x": network.draw(seed)} for seed in range(1, 9))

    def get_next(self):
        return next(self.feeds, None)


def static(form, activations, weights, by_channel=False):
    """ONNX Runtime is the reference. It computes QDQ in floats, and its integer operators need signed weights
    of seven bits to be right on a CPU without VNNI."""

    def quantize(network, path):
        quantization.quantize_static(
            *(network.model(), path, Samples(network), form),
            activation_type=activations,
            weight_type=weights,
            per_channel=by_channel,
            reduce_range=form == QuantFormat.QOperator and weights == I8,
        )

    return quantize


def dynamic(weights, by_channel=False):
    def quantize(network, path):
        quantization.quantize_dynamic(
            network.model(), path, weight_type=weights, per_channel=by_channel, reduce_range=weights == I8
        )

    return quantize


def four_bits(form, is_symmetric):
    def quantize(network, path):
        quantizer = MatMulNBitsQuantizer(
            network.model(),
            block_size=16,
            is_symmetric=is_symmetric,
            quant_format=form,
            op_types_to_quantize=("MatMul", "Gather") if form == QuantFormat.QOperator else None,
        )
        quantizer.process()
        onnx.save(quantizer.model.model, path)

    return quantize


def optimized(quantize):
    def save_optimized(network, path):
        quantize(network, path)
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath = str(path)
        options.log_severity_level = 3
        onnxruntime.InferenceSession(path.read_bytes(), options)

    return save_optimized


QDQ, OPERATORS = QuantFormat.QDQ, QuantFormat.QOperator
U8, I8, U16, I16 = QuantType.QUInt8, QuantType.QInt8, QuantType.QUInt16, QuantType.QInt16

FILES = {
    "cnn-qdq-u8-i8-channel": (CNN, static(QDQ, U8, I8, by_channel=True)),
    "cnn-qdq-i8-i8": (CNN, static(QDQ, I8, I8)),
    "cnn-qdq-u16-i8": (CNN, static(QDQ, U16, I8)),
    "cnn-operators-u8-u8": (CNN, static(OPERATORS, U8, U8)),
    "cnn-operators-i8-i8-channel": (CNN, static(OPERATORS, I8, I8, by_channel=True)),
    "cnn-optimized": (CNN, optimized(static(OPERATORS, U8, I8, by_channel=True))),
    "cnn-dynamic-u8": (CNN, dynamic(U8)),
    "upsampler-qdq-u8-i8-channel": (UPSAMPLER, static(QDQ, U8, I8, by_channel=True)),
    "mlp-qdq-u8-u8-channel": (MLP, static(QDQ, U8, U8, by_channel=True)),
    "mlp-qdq-i16-i16": (MLP, static(QDQ, I16, I16)),
    "mlp-operators-u8-i8": (MLP, static(OPERATORS, U8, I8)),
    "mlp-dynamic-optimized": (MLP, optimized(dynamic(I8))),
    "mlp-4-bits": (MLP, four_bits(OPERATORS, is_symmetric=True)),
    "mlp-4-bits-qdq": (MLP, four_bits(QDQ, is_symmetric=False)),
    "transformer-qdq-i8-i8-channel": (TRANSFORMER, static(QDQ, I8, I8, by_channel=True)),
    "transformer-operators-u8-u8": (TRANSFORMER, static(OPERATORS, U8, U8)),
    "transformer-dynamic-i8-channel": (TRANSFORMER, dynamic(I8, by_channel=True)),
    "transformer-4-bits": (TRANSFORMER, four_bits(OPERATORS, is_symmetric=False)),
}


@pytest.fixture(scope="module", params=FILES)
def file(request, tmp_path_factory):
    network, quantize = FILES[request.param]
    path = tmp_path_factory.mktemp("quantized") / f"{request.param}.onnx"
    quantize(network, path)
    return network, path


def last_step(model):
    """The scale of the output, or 0 if it is not quantized."""
    last = next(node for node in model.graph.node if "y" in node.output)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    return float(numpy_helper.to_array(constants[last.input[1]])) if last.op_type == "DequantizeLinear" else 0


def test_agrees_with_onnx_runtime_within_a_step(file):
    network, path = file
    model, feed = onnx.load(path), {"x": network.draw(0)}
    (expected,) = onnx_runtime(model).run(None, feed)
    assert expected.std() > 0.01
    np.testing.assert_allclose(
        ingot.compile(path).run(feed)["y"], expected, atol=last_step(model) + 1e-5, strict=True
    )


def weighted_products(text):
    """Returns how each product is computed whose second operand does not depend on the input."""
    makers, varying, ways = {}, {"x"}, []
    for name, operator, operands, rest in re.findall(r"(\w+): \w+\[[^\]]*\] = (\w+)\(([^)]*)\)(.*)", text):
        names = re.findall(r"\b(?:v\d+|x)\b", operands)
        makers[name] = operator
        if varying.intersection(names):
            varying.add(name)
        if operator == "fused":
            arguments = re.findall(r"(v\d+):", rest)
            varying.update(inner for inner, outer in zip(arguments, names, strict=True) if outer in varying)
        elif operator in ("conv", "matmul", "block_product") and names[1] not in varying:
            is_decoded = operator == "block_product" or makers.get(names[1]) == "decode_blocks"
            ways.append("integers" if "widens = true" in operands else "decoded" if is_decoded else "floats")
    return ways


def test_products_read_quantized_weights(file):
    network, path = file
    ways = weighted_products(output_of(f"show {path} --stage fused"))
    assert len(ways) >= network.weighted_products  # a sum over windows is a product too
    # Two factors of 16 bits could overflow a sum of 32.
    assert set(ways) == {
        "decoded" if "4-bits" in path.name else "floats" if "i16-i16" in path.name else "integers"
    }


@pytest.mark.parametrize(
    "file",
    [name for name in FILES if re.match(r"(cnn|mlp)-(optimized|\w+-[ui]\d+-[ui]8)", name)],
    indirect=True,
)
def test_only_the_output_is_stored_in_floats(file):
    *inner, output = re.findall(r"(\w+)\[[^\]]*\] = fused", output_of(f"show {file[1]} --stage fused"))
    assert output == "f32"
    assert inner
    assert "f32" not in inner
