#include "ops/quantization.hpp"

#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"

namespace ingot::ops {
namespace {

Shape parameter_shape(const Inference& operands, const Granularity& granularity) {
  if (operands[1].rank() == 0) return {};
  const auto [axis, block_size] = granularity;
  Shape shape = operands[0].shape;
  operands.expect_axis(axis, shape.size());
  operands.expect(block_size >= 0 && block_size <= dim_range.high, "the block size is out of range");
  if (block_size == 0) return {shape[axis]};
  shape[axis] = ceil_divide(shape[axis], block_size);
  return shape;
}

void check_parameters(Inference& operands, const Granularity& granularity) {
  operands.expect_operands(3);
  operands.expect(is_float(operands[1].dtype), "the scale is not a float");
  operands.expect(operands[2].dtype != DType::boolean, "the zero point is not a number");
  constexpr std::string_view misfit = "the scale and the zero point do not fit the tensor";
  const Shape expected = parameter_shape(operands, granularity);
  for (const std::size_t parameter : {1, 2}) {
    const Shape& shape = operands[parameter].shape;
    operands.expect(shape.size() == expected.size(), misfit);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      operands.require_equal(shape[axis], expected[axis], misfit);
  }
}

Term with_inner_axis(Term x, std::int64_t axis, const Dim& outer, const Dim& inner) {
  Shape shape = x.shape();
  shape[axis] = outer;
  shape.insert(shape.begin() + axis + 1, inner);
  return reshape(x, shape);
}

/// Applies an elementwise formula to operands that have been shaped to broadcast.
Term by_parameters(const Terms& operands, const Granularity& granularity,
                   FunctionRef<Term(Term, Term, Term)> formula) {
  const Term x = operands[0];
  if (operands[1].rank() == 0) return formula(x, operands[1], operands[2]);
  const std::int64_t axis = granularity.axis;
  if (granularity.block_size == 0) {
    const Shape along = joined({x.dim(axis)}, Shape(x.rank() - axis - 1, 1));
    const Term scale = reshape(operands[1], along);
    return formula(x, scale, reshape(operands[2], along));
  }
  const Dim blocks = ceil_divide(x.dim(axis), granularity.block_size);
  Shape missing(x.rank(), 0);
  missing[axis] = blocks * granularity.block_size - x.dim(axis);
  const Term whole = pad(x, Shape(x.rank(), 0), missing, scalar_like(x, 1));
  const Term scale = with_inner_axis(operands[1], axis, blocks, 1);
  const Term zero_point = with_inner_axis(operands[2], axis, blocks, 1);
  const Term y = formula(with_inner_axis(whole, axis, blocks, granularity.block_size), scale, zero_point);
  return slice(reshape(y, whole.shape()), axis, 0, x.dim(axis));
}

/// A float in which sums of codes are exact.
DType exact_dtype(DType code) { return size_of(code) < 4 || code == DType::f32 ? DType::f32 : DType::f64; }

}  // namespace

Types Quantize::infer(Inference& operands) const {
  check_parameters(operands, granularity);
  operands.expect(operands[0].dtype == operands[1].dtype, "the tensor and the scale differ in dtype");
  operands.expect(size_of(operands[2].dtype) <= 4, "codes have at most 32 bits");
  return {{operands[2].dtype, operands[0].shape}};
}

Terms Quantize::lower(const Terms& operands) const {
  return {by_parameters(operands, granularity, [&](Term x, Term scale, Term zero_point) {
    const DType code = zero_point.dtype();
    Term y = widened(cast(widened(x) / widened(scale), x.dtype()));
    y = cast(is_integer(code) ? round(y) : y, exact_dtype(code));
    y = y + cast(zero_point, y.dtype());
    if (is_integer(code) || saturates) {
      y = maximum(y, scalar_like(y, lowest_value(code)));
      y = minimum(y, scalar_like(y, highest_value(code)));
    }
    return cast(y, code);
  })};
}

Types Dequantize::infer(Inference& operands) const {
  check_parameters(operands, granularity);
  operands.expect(operands[0].dtype == operands[2].dtype, "the codes and the zero point differ in dtype");
  return {{operands[1].dtype, operands[0].shape}};
}

Terms Dequantize::lower(const Terms& operands) const {
  return {by_parameters(operands, granularity, [](Term x, Term scale, Term zero_point) {
    const Term factor = widened(scale);
    const Term steps = cast(x, exact_dtype(x.dtype()));
    return cast(cast(steps - cast(zero_point, steps.dtype()), factor.dtype()) * factor, scale.dtype());
  })};
}

Term quantize(Term x, Term scale, Term zero_point, Granularity granularity, bool saturates) {
  return x.builder().add(Quantize(granularity, saturates), {x, scale, zero_point});
}

Term dequantize(Term x, Term scale, Term zero_point, Granularity granularity) {
  return x.builder().add(Dequantize(granularity), {x, scale, zero_point});
}

}  // namespace ingot::ops
