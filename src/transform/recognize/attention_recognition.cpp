// Attention recognition: finds scaled dot-product attention that a model writes out, and replaces it by one
// `attention`, which a back end runs as a fused kernel:
//
//   matmul(softmax(matmul(q, kᵀ) / 8 + causal_mask), v)   →   attention(q, k, v, scale = 0.125, causal)
//
// Exporters regroup the batch axes on the way: [batch * heads] for a product, [batch, heads] for a mask, and
// [batch, groups, heads] to repeat shared keys. All operands are brought to the finest of these groupings.
// There the reshapes cancel, and what was repeated is simply broadcast.
//
// In an f16 or bf16 model, casts to f32 and back may stand between any two steps. The operator computes in
// f32 anyway, so they are dropped, and it reads the narrow tensors themselves.
#include <cmath>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/recognize/scores.hpp"
#include "transform/rewrite/pattern.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using Kind = Adjustment::Kind;

/// Returns the softmax that computes `weights`, if nothing else reads it. An exporter's guard that replaces
/// its NaNs by zeros is skipped, and noted in `how`.
Term parse_weights(Term weights, Attention& how) {
  const Pattern& guarded = wildcards::x;
  static const Pattern guard = approximately(ops::select(bit_not(equal(guarded, guarded)), 0, guarded));
  Term x = skip_reshapes_and_casts(weights);
  if (!x.has_one_use()) return {};
  if (const Match found{guard, x}) {
    // The guard reads the softmax three times: twice in `equal`, and once in `select`. Nothing else may read
    // it.
    const bool is_private = found[guarded].value()->uses().size() == 3 && x.operand(0).has_one_use() &&
                            x.operand(0).operand(0).has_one_use();
    if (!is_private || found[guarded].shape() != x.shape()) return {};
    how.zeroes_nan_rows = true;
    x = found[guarded];
    if (is_rounding_cast(x) && x.operand(0).has_one_use()) x = x.operand(0);
  }
  const auto* softmax = x.made_by<Softmax>();
  return softmax != nullptr && softmax->axis == x.rank() - 1 ? x : Term();
}

/// Returns `x` without its constant factors, even those behind reshapes and transposes, and multiplies
/// `scale` by them. A factor that is far from 1 stays, since it may be what keeps the product in range.
Term unscaled(Term x, double& scale, int depth = 8) {
  if (depth == 0 || !x.has_one_use()) return x;
  if (const auto scaled = as_scaled(x); scaled && is_moderate(scale * scaled->factor)) {
    scale *= scaled->factor;
    return unscaled(scaled->operand, scale, depth - 1);
  }
  if (x.made_by<Rearrangement>() == nullptr) return x;
  const Term operand = unscaled(x.operand(0), scale, depth - 1);
  return operand.value() == x.operand(0).value() ? x : with_operands(x, {operand});
}

/// Returns `x` without a cast that widens it, even one behind reshapes, transposes and the like.
Term unwidened(Term x, int depth = 8) {
  if (is_rounding_cast(x) && !is_narrow(x.dtype())) return x.operand(0);
  if (depth == 0 || x.made_by<Movement>() == nullptr || x.operands().size() != 1) return x;
  const Term operand = unwidened(x.operand(0), depth - 1);
  return operand.value() == x.operand(0).value() ? x : with_operands(x, {operand});
}

/// Swaps the last two axes. The transpose goes before any reshape of the batch axes, where it can cancel an
/// earlier one.
Term transposed(Term x) {
  if (!regroups_batch(x)) return move_axis(x, x.rank() - 1, x.rank() - 2);
  return reshape(transposed(x.operand(0)), joined(batch_of(x), {x.dim(-1), x.dim(-2)}));
}

/// Splits the axes of `shape`, which broadcasts to `batch`, as `finer` splits those of `batch`. For
/// example, if [b, 8] is split as [b, 2, 4], then [b, 1] becomes [b, 1, 1].
std::optional<Shape> refined(const Shape& shape, const Shape& batch, const Shape& finer) {
  Shape result;
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    for (Dim covered = 1; covered != batch[axis];) {
      if (result.size() == finer.size()) return std::nullopt;
      covered *= finer[result.size()];
      result.push_back(shape[axis] == 1 ? 1 : finer[result.size()]);
    }
  }
  if (product(part(finer, result.size(), finer.size())) != 1) return std::nullopt;
  result.resize(finer.size(), 1);
  return result;
}

/// An operand, and the batch axes that it broadcasts to.
struct BatchedOperand {
  Term& term;
  Shape batch;
  bool is_mask = false;
};

/// Returns the grouping with the most batch axes that any operand has, or had before a reshape.
Shape finest_batch(const std::vector<BatchedOperand>& operands) {
  Shape finest = operands.front().batch;
  const auto consider = [&](const Shape& batch) {
    if (batch.size() > finest.size() && refined(finest, finest, batch)) finest = batch;
  };
  for (const BatchedOperand& operand : operands) consider(operand.batch);
  for (const BatchedOperand& operand : operands) {
    if (regroups_batch(operand.term)) consider(batch_of(operand.term.operand(0)));
  }
  return finest;
}

/// Reshapes an operand to the batch axes `batch`, and drops any broadcast that only repeats it. Returns
/// whether that is possible.
bool regroup(const BatchedOperand& operand, const Shape& batch) {
  const auto unrepeated = [&](Term y) {
    if (!is_plain_broadcast(y)) return y;
    const Term source = with_rank(y.operand(0), y.rank());
    return operand.is_mask || (source.dim(-2) == y.dim(-2) && source.dim(-1) == y.dim(-1)) ? source : y;
  };
  const Term x = unrepeated(with_rank(operand.term, std::ssize(operand.batch) + 2));
  const auto shape = refined(batch_of(x), operand.batch, batch);
  if (!shape) return false;
  operand.term = unrepeated(reshape(x, joined(*shape, {x.dim(-2), x.dim(-1)})));
  return true;
}

/// Accumulates adjustments in the operator's form, `select(keep, capped(scale * product), fill) + bias`.
struct Masks {
  Attention& how;
  Term keep;
  Term bias;

  void scale(double factor) {
    how.scale *= factor;
    how.softcap *= factor;
    how.fill *= factor;
    if (bias && factor != 1) bias = widened(bias) * factor;
  }

  void add(Term addend) {
    if (splat_value(addend) != 0) bias = bias ? widened(bias) + widened(addend) : addend;
  }

  void restrict(Term condition, double fill, Term like) {
    if (splat_value(condition) == 1) return;
    const Term zero = scalar_like(widened(like), 0);
    if (keep && how.fill != fill) {
      // The operator has only one fill value, so two different ones both move into the bias.
      add(ops::select(keep, zero, scalar_like(zero, how.fill)));
      bias = ops::select(condition, widened(bias), scalar_like(zero, fill));
      how.fill = 0;
    } else {
      // The bias is added after the fill. It must be masked too, unless it is finite and the fill is not.
      if (bias && (std::isfinite(fill) || !is_mild_bias(bias)))
        bias = ops::select(condition, widened(bias), zero);
      how.fill = fill;
    }
    keep = keep ? bit_and(keep, condition) : condition;
  }
};

}  // namespace

Term recognize_attention(Term y) {
  if (y.made_by<MatMul>()->widens || batch_of(y.operand(0)) != batch_of(y)) return {};
  Attention how;
  const Term weights = parse_weights(y.operand(0), how);
  auto scores = weights ? parse_scores(weights.operand(0)) : std::nullopt;
  if (!scores) return {};
  how.causal = scores->is_causal;

  Term query = unwidened(unscaled(scores->product.operand(0), how.scale));
  Term key = transposed(unwidened(unscaled(scores->product.operand(1), how.scale)));
  Term value = unwidened(y.operand(1));
  std::vector<BatchedOperand> operands{
      {key, batch_of(scores->product)}, {value, batch_of(y)}, {query, batch_of(scores->product)}};
  for (Adjustment& adjustment : scores->adjustments) {
    if (adjustment.operand) operands.push_back({adjustment.operand, adjustment.batch, true});
  }
  const Shape batch = finest_batch(operands);
  if (!std::ranges::all_of(operands, [&](const BatchedOperand& operand) { return regroup(operand, batch); }))
    return {};

  Masks masks{how};
  for (const Adjustment& adjustment : scores->adjustments) {
    switch (adjustment.kind) {
      case Kind::scale: masks.scale(adjustment.number); break;
      case Kind::cap: how.softcap = 1; break;
      case Kind::add: masks.add(adjustment.operand); break;
      case Kind::keep: masks.restrict(adjustment.operand, adjustment.number, query); break;
    }
  }
  // The result has the query's dtype, and must not be rounded where the model does not round it.
  const bool is_mixed = query.dtype() != y.dtype() || key.dtype() != y.dtype() || value.dtype() != y.dtype();
  const Term result = attention(how, is_mixed ? widened(query) : query, key, value, masks.keep,
                                masks.bias ? unwidened(masks.bias) : Term());
  return cast(reshape(broadcast(result, joined(batch, {y.dim(-2), y.dim(-1)})), y.shape()), y.dtype());
}

}  // namespace ingot::passes
