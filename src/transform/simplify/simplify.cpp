// Algebraic simplification: a table of local rules. None changes a finite result by more than the rounding
// of one operation, and none loses a NaN, an infinity or the sign of a zero.
#include <cmath>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/masks.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {
namespace {

using namespace ops;

/// Operands have changed since the node was built, so its own folding may now apply.
Term fold_again(Term y) { return y.value()->producer()->op()->fold(y.builder(), y.operands(), y.type()); }

/// Whether `x` never holds -0, the one number that adding +0 changes. A contraction's sums start from +0.
bool lacks_negative_zero(Term x) { return !is_float(x.dtype()) || x.made_by<Contraction>() != nullptr; }

/// x + -0, 1 * x and the like.
Term drop_identity(Term y) {
  struct Identity {
    const Function& function;
    std::size_t side;
    double value;
  };
  static constexpr std::array<Identity, 7> identities{{{add, 0, -0.0},
                                                       {add, 1, -0.0},
                                                       {subtract, 1, 0},
                                                       {multiply, 0, 1},
                                                       {multiply, 1, 1},
                                                       {divide, 1, 1},
                                                       {power, 1, 1}}};
  for (const auto& [function, side, value] : identities) {
    const auto constant = function.made(y) ? splat_value(y.operand(side)) : std::nullopt;
    if (constant != value) continue;
    const Term x = y.operand(1 - side);
    if (std::signbit(*constant) == std::signbit(value) || lacks_negative_zero(x))
      return broadcast(x, y.shape());
  }
  return {};
}

Term drop_true_conjunct(Term y) {
  if (!bit_and.made(y) || y.dtype() != DType::boolean) return {};
  for (const std::size_t side : {0, 1}) {
    if (splat_value(y.operand(side)) == 1) return broadcast(y.operand(1 - side), y.shape());
  }
  return {};
}

/// Exporters write a mask that bars nothing as `position >= 0`.
Term decide_comparison(Term y) {
  if (!(less.made(y) || less_equal.made(y)) || !is_integer(y.operand(0).dtype()) || contains(y.shape(), 0))
    return {};
  const auto step = as_step(y, symbolic_index(y.shape()));
  const auto truth = step ? step->uniform() : std::nullopt;
  return truth ? broadcast(scalar_like(y, *truth), y.shape()) : Term();
}

Term cancel_repeat(Term y) {
  for (const Function* involution : {&negate, &bit_not}) {
    if (involution->made(y) && involution->made(y.operand(0))) return y.operand(0).operand(0);
  }
  for (const Function* idempotent : {&relu, &absolute}) {
    if (idempotent->made(y) && idempotent->made(y.operand(0))) return y.operand(0);
  }
  return {};
}

Term multiply_out_power(Term y) {
  if (!power.made(y)) return {};
  const Term x = y.operand(0);
  const auto exponent = splat_value(y.operand(1));
  if (exponent == 2) return broadcast(x * x, y.shape());
  if (exponent == 3) return broadcast(x * x * x, y.shape());
  return {};
}

/// Only a power of two has an exact reciprocal, and `floor(x / 3)` needs exactness.
Term multiply_by_reciprocal(Term y) {
  if (!divide.made(y) || !is_float(y.dtype())) return {};
  const double divisor = splat_value(y.operand(1)).value_or(0);
  int exponent = 0;
  if (std::abs(std::frexp(divisor, &exponent)) != 0.5 || std::abs(exponent) > 14) return {};
  return broadcast(y.operand(0) * (1 / divisor), y.shape());
}

Term choose_known_side(Term y) {
  const auto condition = ops::select.made(y) ? splat_value(y.operand(0)) : std::nullopt;
  return condition ? broadcast(y.operand(*condition != 0 ? 1 : 2), y.shape()) : Term();
}

/// Elementwise operators broadcast by themselves, so compute first and repeat afterwards.
Term postpone_broadcast(Term y) {
  if (y.made_by<Elementwise>() == nullptr || std::ranges::none_of(y.operands(), is_plain_broadcast))
    return {};
  const Terms operands =
      mapped(y.operands(), [](Term x) { return is_plain_broadcast(x) ? x.operand(0) : x; });
  return broadcast(y.builder().add(y.value()->producer()->op(), operands), y.shape());
}

Term drop_empty_parts(Term y) {
  const auto* joining = y.made_by<Concat>();
  if (joining == nullptr) return {};
  Terms parts = y.operands();
  if (std::erase_if(parts, [&](Term part) { return part.dim(joining->axis) == 0; }) == 0 || parts.empty())
    return {};
  return reshape(concat(parts, joining->axis), y.shape());
}

/// A transpose that moves only axes of extent 1 moves no data.
Term transpose_to_reshape(Term y) {
  const auto* transposing = y.made_by<Transpose>();
  if (transposing == nullptr) return {};
  Integers moved = transposing->permutation;
  std::erase_if(moved, [&](std::int64_t axis) { return y.operand(0).dim(axis) == 1; });
  return std::ranges::is_sorted(moved) ? reshape(y.operand(0), y.shape()) : Term();
}

}  // namespace

void simplify_algebra(graph::Function& function) {
  rewrite(function, {&fold_again, &drop_identity, &drop_true_conjunct, &decide_comparison, &cancel_repeat,
                     &multiply_out_power, &multiply_by_reciprocal, &choose_known_side, &postpone_broadcast,
                     &drop_empty_parts});
}

void simplify(graph::Function& function) {
  simplify_algebra(function);
  rewrite(function, {&fold_again, &transpose_to_reshape});
}

}  // namespace ingot::passes
