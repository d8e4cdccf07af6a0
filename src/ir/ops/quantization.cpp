#include "ir/ops/quantization.hpp"

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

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
  operands.expect(operands[2].dtype != DType::boolean, "the zero point is not a number");
  constexpr std::string_view misfit = "the scale and the zero point do not fit the tensor";
  const Shape expected = parameter_shape(operands, granularity);
  operands.require_same_shape(operands[1].shape, expected, misfit);
  operands.require_same_shape(operands[2].shape, expected, misfit);
}

/// Applies an elementwise formula to (x, scale, zero_point), after reshaping them to broadcast together.
Term by_parameters(const Terms& operands, const Granularity& granularity,
                   FunctionRef<Term(Term, Term, Term)> formula) {
  const Term x = operands[0];
  if (const Term scale = granularity.spread(operands[1], x))
    return formula(x, scale, granularity.spread(operands[2], x));
  const std::int64_t axis = granularity.axis;
  const Dim blocks = ceil_divide(x.dim(axis), granularity.block_size);
  Shape missing(x.rank(), 0);
  missing[axis] = blocks * granularity.block_size - x.dim(axis);
  const Term whole = pad(x, Shape(x.rank(), 0), missing, scalar_like(x, 1));
  const Term scale = reshape_axis(operands[1], axis, {blocks, 1});
  const Term zero_point = reshape_axis(operands[2], axis, {blocks, 1});
  const Term y = formula(reshape_axis(whole, axis, {blocks, granularity.block_size}), scale, zero_point);
  return slice(reshape(y, whole.shape()), axis, 0, x.dim(axis));
}

/// A float dtype in which sums of quantized values are exact.
DType exact_dtype(DType dtype) { return size_of(dtype) < 4 || dtype == DType::f32 ? DType::f32 : DType::f64; }

bool is_short_integer(DType dtype) { return is_integer(dtype) && size_of(dtype) <= 2; }

/// Rounds a `Term` or a `Val`. `floor(x + 0.5)` is avoided, since it rounds up the float just below 0.5.
template <class Real>
Real rounded(Real x, const Rounding& rounding, Real zero, const auto& floor, const auto& round,
             const auto& if_less) {
  if (rounding.name == "even") return round(x);
  const Real below = floor(x);
  if (rounding.name == "down") return below;
  const Real half = zero + 0.5;
  const Real up = if_less(x - below, half, below, below + 1.0);
  return rounding.name == "up" ? up : if_less(x, zero, if_less(half, x - below, below + 1.0, below), up);
}

Term rounded(Term x, const Rounding& rounding) {
  return rounded(x, rounding, scalar_like(x, 0), floor, round,
                 [](Term a, Term b, Term yes, Term no) { return select(less(a, b), yes, no); });
}

/// Rounds `x` to an i32. Its magnitude must be less than 2^22.
Val rounded_to_integer(Val x, const Rounding& rounding) {
  if (rounding.name == "away") {
    // Adding the float just below a half, with the sign of `x`, carries at a tie and not before.
    constexpr std::int32_t almost_half_bits = 0x3effffff;
    const Val sign = kernel::bitcast(x, DType::i32) & std::numeric_limits<std::int32_t>::min();
    return convert(x + kernel::bitcast(sign | almost_half_bits, DType::f32), DType::i32);
  }
  if (rounding.name != "even") {
    x = rounded(x, rounding, Val(0).as(x.builder(), x.type()), kernel::floor, kernel::round,
                [](Val a, Val b, Val yes, Val no) { return kernel::select(a < b, yes, no); });
  }
  // This is magic-number rounding: the sum's last bit is worth 1, so the addition rounds, and leaves the
  // integer in the low bits.
  constexpr double shifter = 0x1.8p23;
  constexpr std::int32_t shifter_bits = 0x4b400000;
  return kernel::bitcast(x + shifter, DType::i32) - shifter_bits;
}

}  // namespace

Term Granularity::spread(Term parameter, Term x) const {
  if (parameter.rank() == 0) return parameter;
  if (block_size == 0) return reshape(parameter, joined({x.dim(axis)}, Shape(x.rank() - axis - 1, 1)));
  return parameter.dim(axis) == 1 ? parameter : Term();
}

bool Rounding::is_known() const { return name == "even" || name == "away" || name == "up" || name == "down"; }

Types Quantize::infer(Inference& operands) const {
  check_parameters(operands, granularity);
  operands.expect(is_float(operands[1].dtype), "the scale is not a float");
  operands.expect(operands[0].dtype == operands[1].dtype, "the tensor and the scale differ in dtype");
  operands.expect(size_of(operands[2].dtype) <= 4, "the quantized dtype must have at most 32 bits");
  operands.expect(rounding.is_known(), "the rounding must be even, away, up or down");
  return {{operands[2].dtype, operands[0].shape}};
}

Terms Quantize::lower(const Terms& operands) const {
  return {by_parameters(operands, granularity, [&](Term x, Term scale, Term zero_point) {
    const DType quantized = zero_point.dtype();
    Term y = widened(cast(widened(x) / widened(scale), x.dtype()));
    if (is_short_integer(quantized) && y.dtype() == DType::f32)
      return x.builder().add(Requantize(quantized, rounding), {y, scalar_like(y, 1), zero_point});
    y = cast(is_integer(quantized) ? rounded(y, rounding) : y, exact_dtype(quantized));
    y = y + cast(zero_point, y.dtype());
    if (is_integer(quantized) || saturates) {
      y = maximum(y, scalar_like(y, lowest_value(quantized)));
      y = minimum(y, scalar_like(y, highest_value(quantized)));
    }
    return cast(y, quantized);
  })};
}

Types Dequantize::infer(Inference& operands) const {
  check_parameters(operands, granularity);
  operands.expect(
      is_float(operands[1].dtype) || (operands[1].dtype == DType::i32 && is_integer(operands[0].dtype)),
      "the scale is not a float");
  operands.expect(operands[0].dtype == operands[2].dtype, "the tensor and the zero point differ in dtype");
  operands.expect(contains(std::array{DType::i16, DType::i32, DType::i64, DType::f32}, accumulator),
                  "the accumulator must be i16, i32, i64 or f32");
  return {{operands[1].dtype, operands[0].shape}};
}

Terms Dequantize::lower(const Terms& operands) const {
  return {by_parameters(operands, granularity, [](Term x, Term scale, Term zero_point) {
    const Term factor = widened(scale);
    const Term steps = cast(x, is_float(scale.dtype()) ? exact_dtype(x.dtype()) : scale.dtype());
    return cast(cast(steps - cast(zero_point, steps.dtype()), factor.dtype()) * factor, scale.dtype());
  })};
}

Requantize::Requantize(DType to, Rounding rounding)
    : to(to),
      low(static_cast<std::int64_t>(lowest_value(to))),
      high(static_cast<std::int64_t>(highest_value(to))),
      rounding(std::move(rounding)) {}

Types Requantize::infer(Inference& operands) const {
  operands.expect_operands(3);
  operands.expect(operands[0].dtype == DType::f32 && operands[1].dtype == DType::f32,
                  "the tensor and the multiplier are not f32");
  operands.expect(is_short_integer(to) && operands[2].dtype == to,
                  "the result and the zero point must have the same integer dtype, of at most 16 bits");
  const Requantize whole(to);
  operands.expect(whole.low <= low && low <= high && high <= whole.high, "the limits are out of range");
  operands.expect(rounding.is_known(), "the rounding must be even, away, up or down");
  return {{to, infer_broadcast(operands)}};
}

Val Requantize::scalar(const std::vector<Val>& operands) const {
  const Val zero = convert(operands[2], DType::i32);
  const Val least = convert(low - zero, DType::f32);
  const Val most = convert(high - zero, DType::f32);
  Val steps = operands[0] * operands[1];
  steps = kernel::select(least < steps, steps, least);
  steps = kernel::select(steps < most, steps, most);
  return convert(rounded_to_integer(steps, rounding) + zero, to);
}

Term quantize(Term x, Term scale, Term zero_point, Granularity granularity, bool saturates,
              Rounding rounding) {
  return x.builder().add(Quantize(granularity, saturates, std::move(rounding)), {x, scale, zero_point});
}

Term dequantize(Term x, Term scale, Term zero_point, Granularity granularity, DType accumulator) {
  return x.builder().add(Dequantize(granularity, accumulator), {x, scale, zero_point});
}

}  // namespace ingot::ops
