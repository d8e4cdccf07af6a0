// ONNX's own quantized operators.
#include "ir/ops/quantization.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::onnx {
namespace {

ops::Granularity read_granularity(Node& node, Term scale) {
  const std::int64_t axis = node.integer("axis", 1);
  const std::int64_t block_size = node.integer("block_size", 0);
  if (scale.rank() == 0) return {};
  // A vector has only the one axis, which exporters leave unsaid.
  return {node[0].rank() == 1 ? 0 : normalize_axis(axis, node[0].rank()), block_size};
}

Term zero_point(Node& node, Term scale, DType dtype) {
  const Term given = node.optional(2);
  return given ? scalar_if_single(given) : zeros(node.builder(), dtype, scale.shape());
}

Term quantize_linear(Node& node) {
  const Term scale = scalar_if_single(node[1]);
  const std::optional<DType> asked = dtype_attribute(node, "output_dtype");
  const Term zero = zero_point(node, scale, asked.value_or(DType::u8));
  if (asked.value_or(zero.dtype()) != zero.dtype()) fail("output_dtype is not the dtype of the zero point");
  const bool can_divide = is_float(scale.dtype()) && scale.dtype() != DType::f8e8m0;
  const DType precision =
      dtype_attribute(node, "precision").value_or(can_divide ? scale.dtype() : DType::f32);
  const bool saturates = node.flag("saturate", true);
  return ops::quantize(ops::cast(node[0], precision), ops::cast(scale, precision), zero,
                       read_granularity(node, scale), saturates);
}

Term dequantize_linear(Node& node) {
  const Term scale = scalar_if_single(node[1]);
  const DType dtype = dtype_attribute(node, "output_dtype").value_or(scale.dtype());
  const Term zero = zero_point(node, scale, node[0].dtype());
  const Term factor = dtype == scale.dtype() ? scale : ops::widened(scale);
  return ops::cast(ops::dequantize(node[0], factor, zero, read_granularity(node, scale)), dtype);
}

Terms quantize_dynamically(Node& node) {
  const Term x = node[0];
  const auto extreme = [&](const ops::Combiner& how) {
    return as_scalar(ops::reduce(how, x, count_from(0, x.rank())));
  };
  const Term low = ops::minimum(extreme(ops::minimizing), ops::scalar_like(x, 0));
  const Term span = ops::relu(extreme(ops::maximizing)) - low;
  const Term scale =
      keep(ops::bit_not(is_equal(span, 0)), span / ops::scalar_like(x, highest_value(DType::u8)), 1);
  const Term zero = ops::quantize(ops::negate(low), scale, zeros(node.builder(), DType::u8, {}));
  return {ops::quantize(x, scale, zero), scale, zero};
}

Term integer_matmul(Node& node) {
  const Term left = dequantize_rows(unscaled(node[0], node.optional(2)));
  return ops::matmul(left, dequantize_columns(unscaled(node[1], node.optional(3))));
}

Term integer_conv(Node& node) {
  const Term x = dequantize_axis(unscaled(node[0], node.optional(2)), 1);
  return convolve_node(node, x, dequantize_axis(unscaled(node[1], node.optional(3)), 0), {});
}

Term quantized_matmul(Node& node) {
  const Term left = dequantize_rows(read_quantized(node, 0));
  return quantize_axis(ops::matmul(left, dequantize_columns(read_quantized(node, 3))), node[6], node[7], -2);
}

Term quantized_conv(Node& node) {
  const Quantized input = read_quantized(node, 0);
  const Quantized weights = read_quantized(node, 3);
  const Term x = dequantize_tensor(input);
  const Term y =
      convolve_node(node, x, dequantize_axis(weights, 0), dequantize_bias(node.optional(8), input, weights));
  return quantize_axis(y, node[6], node[7], 1);
}

}  // namespace

Operators quantization_operators() {
  return {
      {"ConvInteger", 10, integer_conv},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, quantize_dynamically},
      {"MatMulInteger", 10, integer_matmul},
      {"QLinearConv", 10, quantized_conv},
      {"QLinearMatMul", 10, quantized_matmul},
      {"QuantizeLinear", 10, quantize_linear},
      {"com.microsoft.DequantizeLinear", 1, dequantize_linear},
      {"com.microsoft.QuantizeLinear", 1, quantize_linear},
  };
}

}  // namespace ingot::onnx
