// Scale folding, a generalization of batch-norm folding: folds constant scales into the weights of a
// contraction, and constant shifts into its bias. Batch normalization lowers to just those, so it vanishes
// after a convolution. So does a scale on a contraction's input:
//
//   (x·w + b) * s + t   →   x·(w * s) + (b * s + t)
//   (x * s)·w           →   x·(s * w)
//
// On its way a scale crosses transposes and reshapes and, if it is positive, ReLU and max pooling.
//
// A scale stays where it is if the new weights would underflow or grow huge (`multiply_safely`), or if the
// old ones sum small integers exactly, as a kernel of ones does (`counts_exactly`).
//
// A shift never moves past the contraction that follows it: `(x - mean)·w` would become the difference of two
// large sums, which cancels.

#include <cmath>

#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/constants.hpp"
#include "transform/rewrite/weights.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using namespace wildcards;

/// The most operators that a scale crosses, and the most readers that it is folded into.
constexpr int farthest = 8;
/// Rewriting more weights than this, as in a language model's last layer, costs the compiler much memory,
/// and scaling the input costs little compared with such a product.
constexpr std::int64_t most_weights = std::int64_t{1} << 24;

bool is_finite_constant(Term x) {
  return all_elements(x, [](double element) { return std::isfinite(element); });
}

/// Whether a contraction gives the same sums, but for rounding, with a scale in its constant weights.
bool can_scale_weights(Term y, Term scale) {
  if (y.operand(1).dtype() != y.dtype() || !is_constant_row(scale)) return false;
  const Tensor& weights = *constant_value(y.operand(1));
  const Tensor& factors = *constant_value(scale);
  return multiply_safely(weights, factors) && (are_powers_of_two(factors) || !counts_exactly(weights));
}

/// Matches `function(operand, constant)` in either order, or `inverse(operand, constant)`, whose constant it
/// then inverts. The constant must be finite, and vary along at most one axis.
std::optional<WithConstant> match(Term y, const Function& function, const Function& inverse,
                                  Term (*invert)(Term)) {
  const bool inverts = inverse.made(y);
  if ((!inverts && !function.made(y)) || y.dtype() != arithmetic_dtype(y.dtype()) || !is_float(y.dtype()))
    return std::nullopt;
  const std::size_t constant_index = inverts || constant_value(y.operand(1)) != nullptr ? 1 : 0;
  const Term operand = y.operand(1 - constant_index);
  const Term given = y.operand(constant_index);
  const auto long_axes = std::ranges::count_if(given.shape(), [](const Dim& dim) { return dim != 1; });
  if (constant_value(given) == nullptr || long_axes > 1 || operand.type() != y.type()) return std::nullopt;
  const Term constant = inverts ? folded(invert(given)) : given;
  return is_finite_constant(constant) ? std::optional(WithConstant{operand, constant}) : std::nullopt;
}

std::optional<WithConstant> match_scaled(Term y) {
  return match(y, multiply, divide, [](Term divisor) { return 1 / divisor; });
}
std::optional<WithConstant> match_shifted(Term y) {
  return match(y, add, subtract, [](Term subtrahend) { return negate(subtrahend); });
}

Term as_vector(Term row) { return reshape(row, {row.type().elements()}); }

/// Whether `y` is a ReLU or a max pool, which commute with a positive scale.
bool commutes_with_positive_scale(Term y) {
  const auto* pool = y.made_by<Pool>();
  return relu.made(y) || (pool != nullptr && &pool->how == &maximizing);
}

enum class Towards : std::uint8_t { operand, result };

/// Moves a scale across the transpose or reshape `y`. Returns a null term if it would not stay a small
/// constant.
Term rearranged(Term constant, Term y, Towards direction) {
  if (constant.type().elements() == 1) return reshape(constant, {});
  if (const auto* op = y.made_by<Transpose>())
    return transpose(with_rank(constant, y.rank()),
                     direction == Towards::result ? op->permutation : inverse(op->permutation));
  const bool keeps_rows = y.rank() > 0 && y.operand(0).rank() > 0 && y.dim(-1) == y.operand(0).dim(-1);
  return keeps_rows && is_constant_row(constant) ? as_vector(constant) : Term();
}

/// Moves a scale across any operator that commutes with it. Returns a null term for any other.
Term moved_across(Term scale, Term y, Towards direction) {
  if (y.made_by<Rearrangement>() != nullptr) return rearranged(scale, y, direction);
  const bool commutes = commutes_with_positive_scale(y) && is_constant_row(scale) &&
                        all_elements(scale, [](double x) { return x > 0; });
  return commutes ? scale : Term();
}

/// Builds `y * scale` by scaling the weights of the contraction that `y` comes from, or returns a null term.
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
  const Term earlier = moved_across(scale, y, Towards::operand);
  const Term operand = earlier ? scaled_at_source(y.operand(0), earlier, depth - 1) : Term();
  return operand ? with_operands(y, {operand}) : Term();
}

/// Whether `y` goes, through views, into a product of two computed tensors, as attention's queries and keys
/// do. Their scales stay, so that a model's weights are the same whether or not its attention is recognized,
/// and its general version can share them.
bool meets_activation(Term y, int depth = farthest) {
  if (depth == 0 || !y.has_one_use()) return false;
  const graph::Node& reader = *y.value()->uses().front().node;
  if (reader.as<Movement>() != nullptr) return meets_activation(y.builder().term(reader.result()), depth - 1);
  return reader.as<MatMul>() != nullptr &&
         std::ranges::none_of(y.builder().terms(reader.operands()), &constant_value);
}

Term fold_scale_backward(Term y) {
  const auto scaled = match_scaled(y);
  return scaled && !meets_activation(y) ? scaled_at_source(scaled->operand, scaled->constant, farthest)
                                        : Term();
}

/// Rewrites `(x·w + a) + b` as `x·w + (a + b)`. Either shift may be a subtraction.
Term merge_shifts(Term y) {
  const auto outer = match_shifted(y);
  const auto inner = outer && outer->operand.has_one_use() ? match_shifted(outer->operand) : std::nullopt;
  if (!inner || !has_constant_weights(inner->operand) || !is_constant_row(inner->constant) ||
      !is_constant_row(outer->constant))
    return {};
  const Term weights = inner->operand.operand(1);
  if (weights.dtype() != y.dtype() || counts_exactly(*constant_value(weights))) return {};
  const Term bias = folded(inner->constant + outer->constant);
  return is_finite_constant(bias) ? inner->operand + bias : Term();
}

/// Restates `x` as `operand * constant`, by moving an earlier scale past the operators that follow it.
std::optional<WithConstant> with_scale_last(Term x, int depth) {
  if (const auto scaled = match_scaled(x)) return scaled;
  const bool commutes = x.made_by<Rearrangement>() != nullptr || commutes_with_positive_scale(x);
  if (depth == 0 || !commutes || !x.operand(0).has_one_use()) return std::nullopt;
  const auto inner = with_scale_last(x.operand(0), depth - 1);
  const Term scale = inner ? moved_across(inner->constant, x, Towards::result) : Term();
  return scale ? std::optional(WithConstant{with_operands(x, {inner->operand}), scale}) : std::nullopt;
}

/// Whether `y` is a contraction whose weights have a form and a size that suit a scale of its input.
bool has_scalable_weights(Term y) {
  return has_constant_weights(y) && y.operand(1).type().elements().value() <= most_weights &&
         (y.made_by<Conv>() != nullptr || y.operand(1).rank() == 2);
}

bool is_contraction(const graph::Use& use) { return use.node->as<Contraction>() != nullptr; }

/// Reshapes a scale of the input's channels so that it broadcasts over the [depth, columns] of `y`'s weights.
Term over_weights(Term row, Term y) {
  const Dim groups = y.made_by<Contraction>()->column_groups();
  const Dim depth = y.operand(1).dim(-2);
  const Term by_group =
      transpose(reshape(broadcast(as_vector(row), {groups * depth}), {groups, depth}), {1, 0});
  if (groups == 1) return by_group;
  return reshape(broadcast(reshape(by_group, {depth, groups, 1}), {depth, groups, y.dim(-1) / groups}),
                 {depth, y.dim(-1)});
}

/// Rewrites `(x * s)·w` as `x·(s * w)`. That saves time only if every reader of `x * s` absorbs the scale,
/// since the product is otherwise computed all the same. The first reader to fold checks the weights of all.
/// The others then find that a contraction already reads the unscaled input, and check only their own.
Term fold_scale_forward(Term y) {
  const std::vector<graph::Use> uses = y.operand(0).value()->uses();
  if (uses.size() > farthest || !std::ranges::all_of(uses, is_contraction)) return {};
  const Terms readers =
      mapped(uses, [&](const graph::Use& use) { return y.builder().term(use.node->result()); });
  if (!std::ranges::all_of(readers, has_scalable_weights)) return {};
  const auto scaled = with_scale_last(y.operand(0), farthest);
  if (!scaled) return {};
  const bool is_first = std::ranges::none_of(scaled->operand.value()->uses(), is_contraction);
  for (const Term reader : is_first ? readers : Terms{y}) {
    if (!can_scale_weights(reader, scaled->constant)) return {};
  }
  return with_operands(y, {scaled->operand, y.operand(1) * over_weights(scaled->constant, y)});
}

constexpr Exactness rescales_weights =
    rounds("no weight underflows or grows past 2^32, and exact counts stay exact");
constexpr Exactness regroups_bias = rounds("the new bias is finite, and the weights do not count exactly");

}  // namespace

const Rules backward_scale_rules{
    constant_folding,
    {"fold-factor-backward", x * a, fold_scale_backward, rescales_weights},
    {"fold-divisor-backward", x / a, fold_scale_backward, rescales_weights},
    {"merge-added-shift", x + b, merge_shifts, regroups_bias},
    {"merge-subtracted-shift", x - b, merge_shifts, regroups_bias},
};

const Rules forward_scale_rules{{"fold-scale-forward", contraction, fold_scale_forward, rescales_weights}};

void fold_scales_backward(graph::Function& function) { rewrite(function, backward_scale_rules); }

void fold_scales(graph::Function& function) {
  rewrite(function, joined(backward_scale_rules, forward_scale_rules));
}

}  // namespace ingot::passes
