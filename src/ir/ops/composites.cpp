#include "ir/ops/composites.hpp"

#include <numbers>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

Types like_first_float(const Inference& operands, std::size_t count) {
  operands.expect_operands(count);
  for (const TensorType& operand : operands.operands())
    operands.expect(is_float(operand.dtype), "takes floats");
  return {operands[0]};
}

Types like_float_with_axis(const Inference& operands, std::int64_t axis) {
  Types results = like_first_float(operands, 1);
  operands.expect_axis(axis, operands[0].rank());
  return results;
}

Term over_root_mean_square(Term x, const Integers& axes, double epsilon) {
  return x * (1 / sqrt(mean(x * x, axes) + epsilon));
}

/// Computes `x * sigmoid(-negated_gate)` in fewer operations.
Term gated(Term x, Term negated_gate) { return x / (exp(negated_gate) + 1); }

/// The gradient of `y = over_root_mean_square(x)`.
Term rms_scaling_gradient(Term x, Term y, Term dy, const Integers& axes, double epsilon) {
  return (dy - y * mean(dy * y, axes)) * (1 / sqrt(mean(x * x, axes) + epsilon));
}

/// The derivative of `x * sigmoid(gate)`. Differentiating `gated` would divide infinity by infinity.
Term gated_slope(Term x, Term gate, Term gate_slope) {
  const Term open = sigmoid(gate);
  return open + open * (1 - open) * x * gate_slope;
}

/// GELU's tanh approximation is computed as `x * sigmoid(gelu_slope * x + gelu_cubic * x³)`. This uses
/// (1 + tanh(u)) / 2 = sigmoid(2u), which is cheaper and does not cancel where u is negative.
constexpr double gelu_slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715 * gelu_slope;

}  // namespace

Types Softmax::infer(Inference& operands) const { return like_float_with_axis(operands, axis); }

Terms Softmax::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  const Term weights = exp(x - reduce(maximizing, x, {axis}));
  return {cast(weights * (1 / reduce(summing, weights, {axis})), operands[0].dtype())};
}

Terms Softmax::gradient(const Terms& /*operands*/, Term result, Term adjoint) const {
  const Term y = widened(result);
  const Term dy = widened(adjoint);
  return {cast(y * (dy - reduce(summing, dy * y, {axis})), result.dtype())};
}

Types LayerNorm::infer(Inference& operands) const { return like_float_with_axis(operands, axis); }

Terms LayerNorm::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  const Integers axes = count_from(axis, x.rank());
  // Centring first keeps the variance when the mean is far larger than the spread.
  return {cast(over_root_mean_square(x - mean(x, axes), axes, epsilon), operands[0].dtype())};
}

Terms LayerNorm::gradient(const Terms& operands, Term result, Term adjoint) const {
  const Term x = widened(operands[0]);
  const Term dy = widened(adjoint);
  const Integers axes = count_from(axis, x.rank());
  return {cast(rms_scaling_gradient(x - mean(x, axes), widened(result), dy - mean(dy, axes), axes, epsilon),
               result.dtype())};
}

Types RmsNorm::infer(Inference& operands) const { return like_float_with_axis(operands, axis); }

Terms RmsNorm::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  return {cast(over_root_mean_square(x, count_from(axis, x.rank()), epsilon), operands[0].dtype())};
}

Terms RmsNorm::gradient(const Terms& operands, Term result, Term adjoint) const {
  const Integers axes = count_from(axis, result.rank());
  return {cast(rms_scaling_gradient(widened(operands[0]), widened(result), widened(adjoint), axes, epsilon),
               result.dtype())};
}

Types BatchNorm::infer(Inference& operands) const {
  Types results = like_first_float(operands, 5);
  operands.expect_axis(axis, operands[0].rank());
  for (std::size_t i = 1; i < 5; ++i) {
    operands.expect(operands[i].rank() == 1, "the statistics are not vectors");
    operands.require_equal(operands[i].shape[0], operands[0].shape[axis],
                           "the statistics do not fit the axis");
  }
  return results;
}

Terms BatchNorm::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  Shape along(x.rank(), 1);
  along[axis] = x.dim(axis);
  // Operands 1 to 4 are the scale, the bias, the mean and the variance.
  const auto statistic = [&](std::size_t i) { return reshape(cast(operands[i], x.dtype()), along); };
  const Term factor = statistic(1) / sqrt(statistic(4) + epsilon);
  // The mean is subtracted first. Otherwise, a mean far larger than the spread would cancel after rounding.
  return {cast((x - statistic(3)) * factor + statistic(2), operands[0].dtype())};
}

Types Gelu::infer(Inference& operands) const { return like_first_float(operands, 1); }

Terms Gelu::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  const Term y = by_tanh ? gated(x, x * (x * x * -gelu_cubic - gelu_slope))
                         : x * 0.5 * (erf(x * (1 / std::numbers::sqrt2)) + 1);
  return {cast(y, operands[0].dtype())};
}

Terms Gelu::gradient(const Terms& operands, Term result, Term adjoint) const {
  if (!by_tanh) return Composite::gradient(operands, result, adjoint);
  const Term x = widened(operands[0]);
  const Term slope =
      gated_slope(x, x * (x * x * gelu_cubic + gelu_slope), x * x * (3 * gelu_cubic) + gelu_slope);
  return {cast(widened(adjoint) * slope, result.dtype())};
}

Types Silu::infer(Inference& operands) const { return like_first_float(operands, 1); }

Terms Silu::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  return {cast(gated(x, negate(x)), operands[0].dtype())};
}

Terms Silu::gradient(const Terms& operands, Term result, Term adjoint) const {
  const Term x = widened(operands[0]);
  return {cast(widened(adjoint) * gated_slope(x, x, scalar_like(x, 1)), result.dtype())};
}

Term softmax(Term x, std::int64_t axis) { return x.builder().add(Softmax(axis), {x}); }
Term layer_norm(Term x, std::int64_t axis, double epsilon) {
  return x.builder().add(LayerNorm(axis, epsilon), {x});
}

Term rms_norm(Term x, std::int64_t axis, double epsilon) {
  return x.builder().add(RmsNorm(axis, epsilon), {x});
}

Term batch_norm(Term x, Term scale, Term bias, Term mean, Term variance, std::int64_t axis, double epsilon) {
  return x.builder().add(BatchNorm(axis, epsilon), {x, scale, bias, mean, variance});
}

Term gelu(Term x, bool by_tanh) { return x.builder().add(Gelu(by_tanh), {x}); }
Term silu(Term x) { return x.builder().add(Silu(), {x}); }

}  // namespace ingot::ops
