// The quantized operators that ONNX Runtime's quantizers and its optimiser write.
#include "ir/ops/quantization.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::onnx {
namespace {

/// Each operator is translated as one of ONNX's own, at this opset, between dequantizing and quantizing.
constexpr std::int64_t plain_opset = 13;

Term plain(Node& node, std::string_view name, const Terms& inputs) {
  return node.apply(name, plain_opset, inputs).front();
}

Term operand(Node& node, std::size_t first) { return dequantize_tensor(read_quantized(node, first)); }

/// Quantizes `y` by the inputs from `first` on. Without a zero point, its dtype is the first input's.
Term result(Node& node, std::size_t first, Term y) {
  const Term zero = node.has_input(first + 1) ? node[first + 1] : ops::scalar_like(node[0], 0);
  return quantize_axis(y, node[first], zero, -1);
}

/// Translates an operator of `count` quantized tensors, followed by its result's scale and zero point.
Translation linear(std::string_view name, std::int64_t count) {
  return [=](Node& node) {
    const Terms operands = mapped(count_from(0, count), [&](std::int64_t i) { return operand(node, 3 * i); });
    return result(node, 3 * count, plain(node, name, operands));
  };
}

/// Translates an operator on a feature map, whose channels are last if an attribute says so.
Translation in_either_layout(std::string_view name, Term (*translate)(Node&, std::string_view, Term)) {
  return [=](Node& node) {
    if (!node.flag("channels_last")) return translate(node, name, node[0]);
    return channels_last(translate(node, name, channels_first(node[0])));
  };
}

Term pool(Node& node, std::string_view name, Term feature_map) {
  return result(node, 3, plain(node, name, {dequantize_tensor({feature_map, node[1], node.optional(2)})}));
}

Term convolution(Node& node, std::string_view name, Term feature_map) {
  Terms inputs = mapped(count_from(0, 9), [&](std::int64_t input) { return node.optional(input); });
  inputs[0] = feature_map;
  return plain(node, name, inputs);
}

Term concat(Node& node) {
  Terms parts{operand(node, 2)};
  for (std::size_t first = 5; node.has_input(first); first += 3) parts.push_back(operand(node, first));
  return result(node, 0, plain(node, "Concat", parts));
}

Term softmax(Node& node) {
  return result(node, 3, node.apply("Softmax", node.integer("opset"), {operand(node, 0)}).front());
}

Term where(Node& node) { return result(node, 7, ops::select(node[0], operand(node, 1), operand(node, 4))); }

Term quantized_gemm(Node& node) {
  const Quantized left = read_quantized(node, 0);
  const Quantized right = read_quantized(node, 3);
  const Term bias = dequantize_bias(node.optional(6), left, right);
  const Term y = plain(node, "Gemm",
                       {dequantize_tensor(left), dequantize_axis(right, node.flag("transB") ? 0 : 1),
                        bias ? bias * node.real("alpha", 1) : bias});
  return node.has_input(7) ? result(node, 7, y) : y;
}

/// The optimiser's fusion of a MatMulInteger with its cast, its two scales and its bias.
Term scaled_product(Node& node, const Quantized& left, const Quantized& right, Term bias) {
  const Term sums = plain(node, "MatMulInteger", {left.values, right.values, left.zero, right.zero});
  const Term scale = ops::widened(scalar_if_single(left.scale)) * ops::widened(scalar_if_single(right.scale));
  return ops::cast(plus_optional(ops::cast(sums, scale.dtype()) * scale, bias), left.scale.dtype());
}

Term dynamic_matmul(Node& node) {
  const Terms left = node.apply("DynamicQuantizeLinear", plain_opset, {node[0]});
  return scaled_product(node, {left[0], left[1], left[2]}, read_quantized(node, 1), node.optional(4));
}

Term matmul_to_float(Node& node) {
  return scaled_product(node, {node[0], node[2], node.optional(4)}, {node[1], node[3], node.optional(5)},
                        node.optional(6));
}

Terms quantized_attention(Node& node) {
  return node.apply("com.microsoft.Attention", 1,
                    {dequantize_tensor({node[0], node[3], node.optional(6)}),
                     dequantize_columns({node[1], node[4], node.optional(7)}), node[2], node.optional(5),
                     node.optional(8)});
}

Terms quantized_embed_layer_norm(Node& node) {
  // Five tensors are followed by the mask, then by their scales, and then by their zero points.
  const Terms tensors = mapped(count_from(2, 7), [&](std::int64_t i) {
    return node.has_input(i) ? dequantize_tensor({node[i], node[i + 6], node.optional(i + 11)}) : Term();
  });
  return node.apply("com.microsoft.EmbedLayerNormalization", 1,
                    joined(joined({node[0], node.optional(1)}, tensors), {node.optional(7)}));
}

/// DynamicQuantizeLSTM does not specify how its activations are quantized, and here they stay floats.
Terms quantized_lstm(Node& node) {
  const auto weights = [&](std::size_t input, std::size_t scale) {
    const auto stacked = [](Term x) {
      return x.rank() == 2 ? ops::reshape(x, {x.dim(0), 1, x.dim(1)}) : along(x, 0, 3);
    };
    return swap_last_axes(dequantize_columns({node[input], stacked(node[scale]), stacked(node[scale + 1])}));
  };
  const Terms rest = mapped(count_from(3, 8), [&](std::int64_t input) { return node.optional(input); });
  return node.apply("LSTM", plain_opset, joined({node[0], weights(1, 8), weights(2, 10)}, rest));
}

/// Returns the dtype of the values in packed bytes.
DType read_packing(Node& node) {
  const std::int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("bits = {} is not supported", bits);
  return bits == 2 ? DType::u2 : bits == 4 ? DType::u4 : DType::u8;
}

/// Returns the default zero point of packed values.
int middle_of(DType dtype) { return 1 << (traits(dtype).bits - 1); }

Term middles(Node& node, DType dtype, const Shape& shape) {
  return ops::broadcast(ops::scalar_of(node.builder(), middle_of(dtype), dtype), shape);
}

/// Unpacks values of that shape from bytes in which each row starts a byte and may be followed by padding.
Term unpacked_rows(Term bytes, DType dtype, const Shape& shape, std::string_view name) {
  const Shape rows = part(shape, 0, shape.size() - 1);
  const Dim width = bytes.type().elements() / max(product(rows), 1);
  const std::string mismatch =
      fmt::format("{}, {}, does not hold {}", name, bytes.type(), TensorType{dtype, shape});
  bytes.builder().require_equal(product(rows) * width, bytes.type().elements(), mismatch);
  bytes.builder().require_at_most(shape.back() * traits(dtype).bits, width * 8, mismatch);
  const Term whole = unpacked(ops::reshape(bytes, joined(rows, {width})), dtype);
  return ops::slice(whole, whole.rank() - 1, 0, shape.back());
}

/// Sums the blocks along the last axis.
Term block_sums(Term x, const Dim& blocks, std::int64_t block_size) {
  const Shape sums = joined(part(x.shape(), 0, x.rank() - 1), {blocks});
  const Term whole = ops::placed(x, x.rank() - 1, 0, blocks * block_size);
  return ops::reshape(ops::reduce(ops::summing, ops::reshape(whole, joined(sums, {block_size})), {x.rank()}),
                      sums);
}

Term matmul_n_bits(Node& node) {
  // The levels between permit f16 and bf16, which would gain nothing.
  constexpr std::int64_t int8_level = 4;
  const bool rounds = node.integer("accuracy_level", 0) == int8_level;
  node.expect("weight_prepacked", 0);
  if (node.has_input(4)) fail("its input g_idx is not supported");
  const DType dtype = read_packing(node);
  const Dim depth = count_attribute(node, "K");
  const std::int64_t block_size = count_attribute(node, "block_size");
  const Shape blocks{count_attribute(node, "N"), ceil_divide(depth, block_size)};

  const Term x = node[0];
  const Term values = unpacked_rows(node[1], dtype, {blocks[0], depth}, "B");
  const Term scales = ops::reshape(rounds ? ops::widened(node[2]) : node[2], blocks);
  const Term given = node.optional(3);
  const bool is_packed = given && !is_float(given.dtype());
  const Term zero =
      is_packed ? unpacked_rows(given, dtype, blocks, "zero_points") : middles(node, dtype, blocks);
  const Term weights =
      ops::dequantize(swap_last_axes(values), swap_last_axes(scales), swap_last_axes(zero), {0, block_size});
  Term y = ops::matmul(rounds ? ops::round_blocks(ops::widened(x)) : x, weights);
  if (given && !is_packed) {
    // A float zero point shifts all the weights of its block, which takes one more small product.
    const Term shifts = (middle_of(dtype) - ops::reshape(ops::widened(given), blocks)) * ops::widened(scales);
    y = ops::widened(y) +
        ops::matmul(block_sums(ops::widened(x), blocks[1], block_size), swap_last_axes(shifts));
  }
  return ops::cast(plus_optional(y, node.optional(5)), x.dtype());
}

/// Dequantizes the table of GatherBlockQuantized, whose bytes may hold several values each.
Term block_table(Node& node) {
  const DType packing = read_packing(node);
  const bool is_packed = node[0].dtype() == DType::u8;
  const Term values = is_packed ? unpacked(node[0], packing) : node[0];
  const std::int64_t axis = normalize_axis(node.integer("quantize_axis", 1), values.rank());
  const std::int64_t block_size = node.integer("block_size", 128);
  // Only floats may have one block to a line, and scales that broadcast.
  const Dim size = block_size == 0 ? values.dim(axis) : block_size;
  if (!size.is_constant() || size.value() < 1) fail("a block cannot have {} elements", size);
  Shape blocks = values.shape();
  blocks[axis] = ceil_divide(blocks[axis], size);

  Term zero = node.optional(3);
  if (is_packed)
    zero = zero ? unpacked_rows(zero, packing, blocks, "zero_points") : middles(node, packing, blocks);
  if (!zero) zero = zeros(node.builder(), values.dtype(), blocks);
  return ops::dequantize(values, ops::broadcast(node[2], blocks), zero, {axis, size.value()});
}

/// A position that is out of range gives zeros.
Term gather_blocks(Node& node) {
  const Term table = block_table(node);
  const std::int64_t axis = normalize_axis(node.integer("gather_axis", 0), table.rank());
  const Term positions = ops::cast(node[1], DType::i64);
  const Term extent = integer_of(node.builder(), table.dim(axis));
  const Term is_inside =
      ops::bit_and(ops::less_equal(ops::negate(extent), positions), ops::less(positions, extent));
  const Term rows = ops::gather(table, keep(is_inside, positions, 0), axis);
  return keep(ops::reshape(is_inside, joined(positions.shape(), Shape(table.rank() - axis - 1, 1))), rows, 0);
}

}  // namespace

Operators microsoft_quantization_operators() {
  return {
      {"com.microsoft.DynamicQuantizeLSTM", 1, quantized_lstm},
      {"com.microsoft.DynamicQuantizeMatMul", 1, dynamic_matmul},
      {"com.microsoft.GatherBlockQuantized", 1, gather_blocks},
      {"com.microsoft.MatMulIntegerToFloat", 1, matmul_to_float},
      {"com.microsoft.MatMulNBits", 1, matmul_n_bits},
      {"com.microsoft.NhwcMaxPool", 1,
       [](Node& node) { return channels_last(plain(node, "MaxPool", {channels_first(node[0])})); }},
      {"com.microsoft.QAttention", 1, quantized_attention},
      {"com.microsoft.QEmbedLayerNormalization", 1, quantized_embed_layer_norm},
      {"com.microsoft.QGemm", 1, quantized_gemm},
      {"com.microsoft.QLinearAdd", 1, linear("Add", 2)},
      {"com.microsoft.QLinearAveragePool", 1, in_either_layout("AveragePool", pool)},
      {"com.microsoft.QLinearConcat", 1, concat},
      {"com.microsoft.QLinearConv", 1, in_either_layout("QLinearConv", convolution)},
      {"com.microsoft.QLinearGlobalAveragePool", 1, in_either_layout("GlobalAveragePool", pool)},
      {"com.microsoft.QLinearLeakyRelu", 1, linear("LeakyRelu", 1)},
      {"com.microsoft.QLinearMul", 1, linear("Mul", 2)},
      {"com.microsoft.QLinearReduceMean", 1, linear("ReduceMean", 1)},
      {"com.microsoft.QLinearSigmoid", 1, linear("Sigmoid", 1)},
      {"com.microsoft.QLinearSoftmax", 1, softmax},
      {"com.microsoft.QLinearWhere", 1, where},
  };
}

}  // namespace ingot::onnx
