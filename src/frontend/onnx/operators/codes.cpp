#include "frontend/onnx/operators/codes.hpp"

#include "frontend/onnx/operators/formulas.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::onnx::codes {
namespace {

using namespace formulas;

/// A scale and a zero point of one shape, as Ingot's operators take them.
struct Scaling {
  Term scale;
  Term zero;
  ops::Granularity granularity;

  explicit Scaling(const Codes& codes)
      : scale(parameter(codes.scale)),
        zero(codes.zero ? parameter(codes.zero) : ops::scalar_like(codes.values, 0)) {}

  std::int64_t rank() const { return std::max(scale.rank(), zero.rank()); }

  void fit(const Shape& shape, ops::Granularity wanted) {
    if (rank() == 0) return;
    scale = ops::broadcast(scale, shape);
    zero = ops::broadcast(zero, shape);
    granularity = wanted;
  }

  void fit_along(Term x, std::int64_t axis) {
    if (rank() == 0) return;
    axis = normalize_axis(axis, x.rank());
    fit({x.dim(axis)}, {axis});
  }

  /// Makes one block of each line along `axis`. A block's size is no dim, so a line of a symbolic length has
  /// a block for each element.
  void fit_across(Term x, std::int64_t axis) {
    axis = normalize_axis(axis, x.rank());
    Shape blocks = x.shape();
    const std::int64_t size =
        blocks[axis].is_constant() ? std::max<std::int64_t>(blocks[axis].value(), 1) : 1;
    blocks[axis] = ceil_divide(blocks[axis], size);
    fit(blocks, {axis, size});
  }

  Term dequantize(Term values) const { return ops::dequantize(values, scale, zero, granularity); }
};

}  // namespace

Term parameter(Term x) { return x.type().elements() == 1 ? as_scalar(x) : x; }

Codes read_codes(Node& node, std::size_t first) {
  return {node[first], ops::cast(node[first + 1], DType::f32), node.optional(first + 2)};
}

Codes centred(Term values, Term zero) {
  if (!is_integer(values.dtype())) fail("it has {} where it takes integers", values.type());
  return {values, ops::scalar_of(values.builder(), 1, DType::i32), zero};
}

Term by_tensor(const Codes& codes) {
  const Scaling scaling(codes);
  if (scaling.rank() > 0) fail("it takes one scale and one zero point for all of {}", codes.values.type());
  return scaling.dequantize(codes.values);
}

Term by_axis(const Codes& codes, std::int64_t axis) {
  Scaling scaling(codes);
  scaling.fit_along(codes.values, axis);
  return scaling.dequantize(codes.values);
}

Term by_rows(const Codes& codes) {
  const auto upright = [](Term x) { return x && x.rank() == 1 ? along(x, 0, 2) : x; };
  Scaling scaling({codes.values, upright(codes.scale), upright(codes.zero)});
  scaling.fit_across(codes.values, -1);
  return scaling.dequantize(codes.values);
}

Term by_columns(const Codes& codes) {
  const auto flat = [](Term x) {
    return x && x.rank() > 1 && x.type().elements() == x.dim(-1) ? merge_from(x, 0) : x;
  };
  Scaling scaling({codes.values, flat(codes.scale), flat(codes.zero)});
  if (scaling.rank() > 1) {
    scaling.fit_across(codes.values, -2);
  } else {
    scaling.fit_along(codes.values, -1);
  }
  return scaling.dequantize(codes.values);
}

Term product_bias(Term bias, const Codes& left, const Codes& right) {
  return bias ? ops::cast(bias, DType::f32) * (parameter(left.scale) * parameter(right.scale)) : bias;
}

Term quantized(Term x, Term scale, Term zero, std::int64_t axis) {
  Scaling scaling({x, ops::cast(scale, x.dtype()), zero});
  scaling.fit_along(x, axis);
  return ops::quantize(x, scaling.scale, scaling.zero, scaling.granularity);
}

Term unpacked(Term bytes, DType dtype) {
  if (bytes.dtype() != DType::u8 || bytes.rank() == 0) fail("it has {} where it takes bytes", bytes.type());
  const int bits = traits(dtype).bits;
  if (bits == 8) return bytes;
  const Tensor* value = ops::constant_value(bytes);
  if (value == nullptr) return ops::cast(bit_fields(bytes, bits), dtype);
  Integers shape = value->shape();
  shape.back() *= 8 / bits;
  return ops::constant(bytes.builder(), unpack_bits(value->dense().data(), dtype, shape));
}

}  // namespace ingot::onnx::codes
