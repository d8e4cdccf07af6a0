#include "frontend/lowerings/quantized/affine.hpp"

#include "ir/ops/blocks/repacking.hpp"
#include "ir/ops/quantization.hpp"
#include "support/packed_bits.hpp"

namespace ingot::lowerings {
namespace {

/// A scale and a zero point of one shape, as Ingot's operators take them.
struct Scaling {
  Term scale;
  Term zero;
  ops::Granularity granularity;

  explicit Scaling(const Quantized& x)
      : scale(scalar_if_single(x.scale)),
        zero(x.zero ? scalar_if_single(x.zero) : ops::scalar_like(x.values, 0)) {}

  std::int64_t rank() const { return std::max(scale.rank(), zero.rank()); }

  void broadcast_to(const Shape& shape, ops::Granularity wanted) {
    if (rank() == 0) return;
    scale = ops::broadcast(scale, shape);
    zero = ops::broadcast(zero, shape);
    granularity = wanted;
  }

  void broadcast_per_axis(Term x, std::int64_t axis) {
    if (rank() == 0) return;
    axis = normalize_axis(axis, x.rank());
    broadcast_to({x.dim(axis)}, {axis});
  }

  /// Makes one block of each line along `axis`. A block's size must be constant, so a line of symbolic length
  /// has a block for each element.
  void broadcast_per_line(Term x, std::int64_t axis) {
    axis = normalize_axis(axis, x.rank());
    Shape blocks = x.shape();
    const std::int64_t size =
        blocks[axis].is_constant() ? std::max<std::int64_t>(blocks[axis].value(), 1) : 1;
    blocks[axis] = ceil_divide(blocks[axis], size);
    broadcast_to(blocks, {axis, size});
  }

  Term dequantize(Term values) const { return ops::dequantize(values, scale, zero, granularity); }
};

}  // namespace

Term scalar_if_single(Term x) { return x.type().elements() == 1 ? as_scalar(x) : x; }

Quantized unscaled(Term values, Term zero) {
  if (!is_integer(values.dtype())) fail("it has {} where it takes integers", values.type());
  return {values, ops::scalar_of(values.builder(), 1, DType::i32), zero};
}

Term dequantize_tensor(const Quantized& x) {
  const Scaling scaling(x);
  if (scaling.rank() > 0) fail("it takes one scale and one zero point for all of {}", x.values.type());
  return scaling.dequantize(x.values);
}

Term dequantize_axis(const Quantized& x, std::int64_t axis) {
  Scaling scaling(x);
  scaling.broadcast_per_axis(x.values, axis);
  return scaling.dequantize(x.values);
}

Term dequantize_rows(const Quantized& x) {
  const auto as_column = [](Term p) { return p && p.rank() == 1 ? along(p, 0, 2) : p; };
  Scaling scaling({x.values, as_column(x.scale), as_column(x.zero)});
  scaling.broadcast_per_line(x.values, -1);
  return scaling.dequantize(x.values);
}

Term dequantize_columns(const Quantized& x) {
  const auto flat = [](Term p) {
    return p && p.rank() > 1 && p.type().elements() == p.dim(-1) ? flattened(p) : p;
  };
  Scaling scaling({x.values, flat(x.scale), flat(x.zero)});
  if (scaling.rank() > 1) {
    scaling.broadcast_per_line(x.values, -2);
  } else {
    scaling.broadcast_per_axis(x.values, -1);
  }
  return scaling.dequantize(x.values);
}

Term dequantize_bias(Term bias, const Quantized& left, const Quantized& right) {
  return bias ? ops::cast(bias, DType::f32) * (scalar_if_single(left.scale) * scalar_if_single(right.scale))
              : bias;
}

Term quantize_axis(Term x, Term scale, Term zero, std::int64_t axis) {
  Scaling scaling({x, ops::cast(scale, x.dtype()), zero});
  scaling.broadcast_per_axis(x, axis);
  return ops::quantize(x, scaling.scale, scaling.zero, scaling.granularity);
}

Term unpacked(Term bytes, DType dtype) {
  if (bytes.dtype() != DType::u8 || bytes.rank() == 0) fail("it has {} where it takes bytes", bytes.type());
  const int bits = traits(dtype).bits;
  if (bits == 8) return bytes;
  const Tensor* value = ops::constant_value(bytes);
  if (value == nullptr) return ops::cast(merge_from(ops::bit_fields(bytes, bits), bytes.rank() - 1), dtype);
  Integers shape = value->shape();
  shape.back() *= 8 / bits;
  return ops::constant(bytes.builder(), unpack_bits(value->dense().data(), dtype, shape));
}

}  // namespace ingot::lowerings
