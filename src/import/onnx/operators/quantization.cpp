// Linear quantization. Products of integers are summed exactly, in i32.
#include "ops/quantization.hpp"

#include "import/onnx/operators/convolution.hpp"
#include "import/onnx/operators/formulas.hpp"
#include "ops/matmul.hpp"

namespace ingot::onnx {
namespace {

using namespace formulas;

/// A scale or zero point of one element is for the whole tensor, whatever its rank.
Term parameter(Term x) { return x.type().elements() == 1 ? as_scalar(x) : x; }

ops::Granularity read_granularity(Node& node, Term scale) {
  const std::int64_t axis = node.integer("axis", 1);
  const std::int64_t block_size = node.integer("block_size", 0);
  if (scale.rank() == 0) return {};
  // A vector has only the one axis, which exporters leave unsaid.
  return {node[0].rank() == 1 ? 0 : normalize_axis(axis, node[0].rank()), block_size};
}

Term zero_point(Node& node, Term scale, DType dtype) {
  const Term given = node.optional(2);
  return given ? parameter(given) : zeros(node.builder(), dtype, scale.shape());
}

Term quantize_linear(Node& node) {
  const Term scale = parameter(node[1]);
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
  const Term scale = parameter(node[1]);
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

/// A vector runs along `axis` of `x`. Anything else broadcasts as it is.
Term spread(Term given, Term x, std::int64_t axis) {
  const Term values = parameter(given);
  return values.rank() == 1 ? along(values, axis, x.rank()) : values;
}

Term centred(Term x, Term zero, std::int64_t axis) {
  const DType wide = is_float(x.dtype()) ? DType::f32 : DType::i32;
  return zero ? ops::cast(x, wide) - ops::cast(spread(zero, x, axis), wide) : ops::cast(x, wide);
}

Term integer_matmul(Term left, Term left_zero, Term right, Term right_zero) {
  const Term rows = centred(left, left_zero, -2);
  const Term columns = centred(right, right_zero, -1);
  if (rows.dtype() == columns.dtype()) return ops::matmul(rows, columns);
  return ops::matmul(ops::cast(rows, DType::f32), ops::cast(columns, DType::f32));
}

Term integer_conv(Node& node, Term x_zero, Term weights, Term weights_zero, Term bias) {
  const Term x = centred(node[0], x_zero, 1);
  return convolve(node, x, centred(weights, weights_zero, 0), bias);
}

/// The result of a QLinear operator, whose first input's scale runs along one axis of the sums and whose
/// second's along another.
Term requantized(Node& node, Term sums, std::int64_t first_axis, std::int64_t second_axis) {
  const auto scale = [&](std::size_t input, std::int64_t axis) {
    return ops::cast(spread(node[input], sums, axis), DType::f32);
  };
  const Term factor = scale(1, first_axis) * scale(4, second_axis) / scale(6, first_axis);
  return ops::quantize(ops::cast(sums, DType::f32) * factor, ops::scalar_like(factor, 1), as_scalar(node[7]));
}

}  // namespace

Operators quantization_operators() {
  return {
      {"ConvInteger", 10,
       [](Node& node) { return integer_conv(node, node.optional(2), node[1], node.optional(3), {}); }},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, quantize_dynamically},
      {"MatMulInteger", 10,
       [](Node& node) { return integer_matmul(node[0], node.optional(2), node[1], node.optional(3)); }},
      {"QLinearConv", 10,
       [](Node& node) {
         return requantized(node, integer_conv(node, node[2], node[3], node[5], node.optional(8)), 0, 1);
       }},
      {"QLinearMatMul", 10,
       [](Node& node) {
         return requantized(node, integer_matmul(node[0], node[2], node[3], node[5]), -2, -1);
       }},
      {"QuantizeLinear", 10, quantize_linear},
  };
}

}  // namespace ingot::onnx
