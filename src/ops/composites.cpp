#include "ops/composites.hpp"

#include <cmath>
#include <numbers>

#include "ops/elementwise.hpp"
#include "ops/movement.hpp"
#include "ops/reductions.hpp"

namespace ingot::ops {
namespace {

Types like_first_float(const Inference& operands, std::size_t count) {
  operands.expect_operands(count);
  for (const TensorType& operand : operands.operands())
    operands.expect(is_float(operand.dtype), "takes floats");
  return {operands[0]};
}

}  // namespace

Types Softmax::infer(Inference& operands) const {
  Types results = like_first_float(operands, 1);
  operands.expect_axis(axis, operands[0].rank());
  return results;
}

Terms Softmax::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  const Term weights = exp(x - reduce(maximizing, x, {axis}));
  return {cast(weights * (1 / reduce(summing, weights, {axis})), operands[0].dtype())};
}

Types LayerNorm::infer(Inference& operands) const {
  Types results = like_first_float(operands, 1);
  operands.expect_axis(axis, operands[0].rank());
  return results;
}

Terms LayerNorm::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  const Integers axes = count_from(axis, x.rank());
  // Centring first keeps the variance when the mean is far larger than the spread.
  const Term centred = x - mean(x, axes);
  return {cast(centred * (1 / sqrt(mean(centred * centred, axes) + epsilon)), operands[0].dtype())};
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
  const auto statistic = [&](std::size_t i) { return reshape(cast(operands[i], x.dtype()), along); };
  const Term factor = statistic(1) / sqrt(statistic(4) + epsilon);
  const Term shift = statistic(2) - statistic(3) * factor;
  return {cast(x * factor + shift, operands[0].dtype())};
}

Types Gelu::infer(Inference& operands) const { return like_first_float(operands, 1); }

Terms Gelu::lower(const Terms& operands) const {
  const Term x = widened(operands[0]);
  const Term gate = by_tanh ? tanh(x * (x * x * 0.044715 + 1) * std::sqrt(2 / std::numbers::pi))
                            : erf(x * (1 / std::numbers::sqrt2));
  return {cast(x * 0.5 * (gate + 1), operands[0].dtype())};
}

Term softmax(Term x, std::int64_t axis) { return x.builder().add(Softmax(axis), {x}); }
Term layer_norm(Term x, std::int64_t axis, double epsilon) {
  return x.builder().add(LayerNorm(axis, epsilon), {x});
}

Term batch_norm(Term x, Term scale, Term bias, Term mean, Term variance, std::int64_t axis, double epsilon) {
  return x.builder().add(BatchNorm(axis, epsilon), {x, scale, bias, mean, variance});
}

Term gelu(Term x, bool by_tanh) { return x.builder().add(Gelu(by_tanh), {x}); }

}  // namespace ingot::ops
