// Folds constant scales into the weights of a contraction, and shifts into its bias. Batch normalisation
// lowers to just those, so it vanishes after a convolution, as does the scale of an input:
//
//   (x·w + b) * s + t   →   x·(w * s) + (b * s + t)
//   (x * s)·w           →   x·(s * w)
//
// On its way a scale crosses transposes and reshapes and, if it is positive, ReLU and max pooling.
//
// A scale stays where it is if the new weights would overflow or underflow, or if the old ones count exactly.
// A shift never moves past the contraction that follows it: `(x - mean)·w` would become the difference of two
// large sums, which cancels.
#include "transform/simplify/scale_folding.hpp"

#include <cmath>

#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/constants.hpp"
#include "transform/rewrite/rewrite.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::passes {
namespace {

using namespace ops;

constexpr int farthest = 8;
/// To rewrite more weights than this, as in a language model's last layer, costs the compiler much memory,
/// and a scale of the input is nothing beside such a product.
constexpr std::int64_t most_weights = std::int64_t{1} << 24;

struct WithConstant {
  Term operand;
  Term constant;
};

bool holds_for_all(Term constant, bool (*holds)(double)) {
  return std::ranges::all_of(constant_value(constant)->reals(), holds);
}

bool is_finite_constant(Term x) {
  return constant_value(x) != nullptr &&
         holds_for_all(x, [](double element) { return std::isfinite(element); });
}

/// Whether a contraction gives the same sums, but for rounding, with a scale in its constant weights.
bool can_scale_weights(Term y, Term scale) {
  if (y.operand(1).dtype() != y.dtype() || !is_constant_row(scale)) return false;
  const Tensor& weights = *constant_value(y.operand(1));
  const Tensor& factors = *constant_value(scale);
  return multiply_safely(weights, factors) && (are_powers_of_two(factors) || !counts_exactly(weights));
}

/// The constant that a term of constants is.
Term evaluated(Term term) {
  const Term folded = fold_constant(term);
  return folded ? folded : term;
}

/// Matches `function(operand, constant)` in either order, or `inverse(operand, constant)` and inverts that.
/// The constant is finite, and varies along one axis at most.
std::optional<WithConstant> match(Term y, const Function& function, const Function& inverse,
                                  Term (*invert)(Term)) {
  const bool inverts = inverse.made(y);
  if ((!inverts && !function.made(y)) || y.dtype() != arithmetic_dtype(y.dtype()) || !is_float(y.dtype()))
    return std::nullopt;
  const std::size_t side = inverts || constant_value(y.operand(1)) != nullptr ? 1 : 0;
  const Term operand = y.operand(1 - side);
  const Term given = y.operand(side);
  const auto long_axes = std::ranges::count_if(given.shape(), [](const Dim& dim) { return dim != 1; });
  if (constant_value(given) == nullptr || long_axes > 1 || operand.type() != y.type()) return std::nullopt;
  const Term constant = inverts ? evaluated(invert(given)) : given;
  return is_finite_constant(constant) ? std::optional(WithConstant{operand, constant}) : std::nullopt;
}

std::optional<WithConstant> match_scaled(Term y) {
  return match(y, multiply, divide, [](Term divisor) { return 1 / divisor; });
}
std::optional<WithConstant> match_shifted(Term y) {
  return match(y, add, subtract, [](Term subtrahend) { return negate(subtrahend); });
}

Term as_vector(Term row) { return reshape(row, {row.type().elements()}); }

bool keeps_order(Term y) {
  const auto* pool = y.made_by<Pool>();
  return relu.made(y) || (pool != nullptr && &pool->how == &maximizing);
}

enum class Towards : std::uint8_t { operand, result };

/// What a scale on one side of the rearrangement `y` is on the other, if it stays a small constant.
Term rearranged(Term constant, Term y, Towards side) {
  if (constant.type().elements() == 1) return reshape(constant, {});
  if (const auto* op = y.made_by<Transpose>())
    return transpose(with_rank(constant, y.rank()),
                     side == Towards::result ? op->permutation : inverse(op->permutation));
  const bool keeps_rows = y.rank() > 0 && y.operand(0).rank() > 0 && y.dim(-1) == y.operand(0).dim(-1);
  return keeps_rows && is_constant_row(constant) ? as_vector(constant) : Term();
}

/// The same for any `y` that a scale commutes with.
Term carried(Term scale, Term y, Towards side) {
  if (y.made_by<Rearrangement>() != nullptr) return rearranged(scale, y, side);
  const bool commutes =
      keeps_order(y) && is_constant_row(scale) && holds_for_all(scale, [](double x) { return x > 0; });
  return commutes ? scale : Term();
}

/// `y * scale`, where the scale is in the weights of the contraction that `y` comes from.
Term scaled_at_source(Term y, Term scale, int depth) {
  if (!y.has_one_use() || depth == 0) return {};
  if (has_constant_weights(y))
    return can_scale_weights(y, scale) ? with_operands(y, {y.operand(0), y.operand(1) * as_vector(scale)})
                                       : Term();
  if (const auto shifted = match_shifted(y)) {
    if (!multiply_safely(*constant_value(shifted->constant), *constant_value(scale))) return {};
    const Term product = scaled_at_source(shifted->operand, scale, depth - 1);
    return product ? product + shifted->constant * scale : Term();
  }
  const Term earlier = carried(scale, y, Towards::operand);
  const Term operand = earlier ? scaled_at_source(y.operand(0), earlier, depth - 1) : Term();
  return operand ? with_operands(y, {operand}) : Term();
}

Term fold_scale_backward(Term y) {
  const auto scaled = match_scaled(y);
  return scaled ? scaled_at_source(scaled->operand, scaled->constant, farthest) : Term();
}

Term merge_shifts(Term y) {
  const auto outer = match_shifted(y);
  const auto inner = outer && outer->operand.has_one_use() ? match_shifted(outer->operand) : std::nullopt;
  if (!inner || !has_constant_weights(inner->operand) || !is_constant_row(inner->constant) ||
      !is_constant_row(outer->constant))
    return {};
  const Term weights = inner->operand.operand(1);
  if (weights.dtype() != y.dtype() || counts_exactly(*constant_value(weights))) return {};
  const Term bias = evaluated(inner->constant + outer->constant);
  return is_finite_constant(bias) ? inner->operand + bias : Term();
}

/// Reads `x` as a product with a constant scale, which it carries through the operators that follow that.
std::optional<WithConstant> with_scale_last(Term x, int depth) {
  if (const auto scaled = match_scaled(x)) return scaled;
  const bool commutes = x.made_by<Rearrangement>() != nullptr || keeps_order(x);
  if (depth == 0 || !commutes || !x.operand(0).has_one_use()) return std::nullopt;
  const auto inner = with_scale_last(x.operand(0), depth - 1);
  const Term scale = inner ? carried(inner->constant, x, Towards::result) : Term();
  return scale ? std::optional(WithConstant{with_operands(x, {inner->operand}), scale}) : std::nullopt;
}

bool absorbs(Term y, Term scale) {
  return has_constant_weights(y) && y.operand(1).type().elements().value() <= most_weights &&
         (y.made_by<Conv>() != nullptr || y.operand(1).rank() == 2) && can_scale_weights(y, scale);
}

/// A constant along the input's last axis, as the [depth, columns] of the weights that meet it.
Term over_weights(Term row, Term y) {
  const Dim groups = y.made_by<Contraction>()->column_groups();
  const Dim depth = y.operand(1).dim(-2);
  const Term by_group =
      transpose(reshape(broadcast(as_vector(row), {groups * depth}), {groups, depth}), {1, 0});
  if (groups == 1) return by_group;
  return reshape(broadcast(reshape(by_group, {depth, groups, 1}), {depth, groups, y.dim(-1) / groups}),
                 {depth, y.dim(-1)});
}

Term fold_scale_forward(Term y) {
  if (!has_constant_weights(y) || y.operand(0).value()->uses().size() > farthest) return {};
  const auto scaled = with_scale_last(y.operand(0), farthest);
  if (!scaled) return {};
  // Unless every reader does without it, the scaled input is computed all the same.
  const bool vanishes = std::ranges::all_of(y.operand(0).value()->uses(), [&](const graph::Use& use) {
    return use.node->as<Contraction>() != nullptr &&
           absorbs(y.builder().term(use.node->result()), scaled->constant);
  });
  return vanishes ? with_operands(y, {scaled->operand, y.operand(1) * over_weights(scaled->constant, y)})
                  : Term();
}

}  // namespace

void fold_scales_backward(graph::Function& function) {
  rewrite(function, {&fold_constant, &fold_scale_backward, &merge_shifts});
}

void fold_scales(graph::Function& function) {
  rewrite(function, {&fold_constant, &fold_scale_backward, &merge_shifts, &fold_scale_forward});
}

}  // namespace ingot::passes
