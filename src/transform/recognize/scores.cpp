#include "transform/recognize/scores.hpp"

#include <cmath>

#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/rewrite/masks.hpp"
#include "transform/rewrite/pattern.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using Kind = Adjustment::Kind;

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();
/// Exporters write the lowest f32 in place of -inf. A score this low gets no weight next to an ordinary one.
/// The lowest f16 is not that low, so it stays a part of the mask.
constexpr double masking_penalty = -1e30;

Term negation(Term x) { return bit_not.made(x) ? x.operand(0) : bit_not(x); }

/// Returns each way to parse `x` as an operand and one adjustment of it. A sum has two.
std::vector<std::pair<Term, Adjustment>> possible_adjustments(Term x) {
  const Shape batch = batch_of(x);
  if (const auto scaled = as_scaled(x)) return {{scaled->operand, {Kind::scale, {}, scaled->factor, batch}}};
  if (ops::tanh.made(x)) return {{x.operand(0), {Kind::cap, {}, 0, batch}}};
  if (add.made(x)) {
    return {{x.operand(0), {Kind::add, x.operand(1), 0, batch}},
            {x.operand(1), {Kind::add, x.operand(0), 0, batch}}};
  }
  if (subtract.made(x)) return {{x.operand(0), {Kind::add, negate(x.operand(1)), 0, batch}}};
  if (!ops::select.made(x)) return {};
  if (const auto fill = splat_value(x.operand(2)))
    return {{x.operand(1), {Kind::keep, x.operand(0), *fill, batch}}};
  if (const auto fill = splat_value(x.operand(1)))
    return {{x.operand(2), {Kind::keep, negation(x.operand(0)), *fill, batch}}};
  return {};
}

bool is_scale(const Adjustment& adjustment) { return adjustment.kind == Kind::scale; }

/// Parses by recursive descent, from the last adjustment back to the product.
std::optional<Scores> parse(Term outer, int most_adjustments) {
  const Term x = skip_reshapes_and_casts(outer);
  if (!x.has_one_use()) return std::nullopt;
  if (x.made_by<MatMul>() != nullptr && !x.made_by<MatMul>()->widens) return Scores{x};
  if (most_adjustments == 0) return std::nullopt;
  for (const auto& [operand, adjustment] : possible_adjustments(x)) {
    if (auto scores = operand.shape() == x.shape() ? parse(operand, most_adjustments - 1) : std::nullopt) {
      if (adjustment.kind == Kind::cap && !std::ranges::all_of(scores->adjustments, is_scale)) continue;
      scores->adjustments.push_back(adjustment);
      return scores;
    }
  }
  return std::nullopt;
}

/// If the mask is `visible` for exactly the keys that causality allows, returns its value for the others.
std::optional<double> causal_penalty(Term mask, double visible, Term product) {
  const Dim& queries = product.dim(-2);
  const Dim& keys = product.dim(-1);
  if (mask.rank() < 2 || mask.dim(-2) != queries || mask.dim(-1) != keys) return std::nullopt;
  const Index index = symbolic_index(mask.shape());
  const Dim margin = index[index.size() - 2] + keys - queries - index.back();
  const auto step = as_step(mask, index);
  if (step && step->margin == margin && step->inside == visible) return step->outside;
  if (step && step->margin == -1 - margin && step->outside == visible) return step->inside;
  return std::nullopt;
}

/// If one operand of a conjunction is the causal mask, returns the conjunction of the others.
std::optional<Term> without_causality(Term condition, Term product, int depth = 4) {
  if (causal_penalty(condition, 1, product) == 0) return cast(scalar_like(product, 1), DType::boolean);
  if (depth == 0) return std::nullopt;
  if (condition.made_by<Broadcast>() != nullptr) {
    const auto rest = without_causality(condition.operand(0), product, depth - 1);
    return rest && rest->rank() > 0 ? broadcast(*rest, condition.shape()) : rest;
  }
  if (!bit_and.made(condition)) return std::nullopt;
  for (const std::size_t conjunct : {0, 1}) {
    if (const auto rest = without_causality(condition.operand(conjunct), product, depth - 1))
      return rest->rank() > 0 ? bit_and(*rest, condition.operand(1 - conjunct))
                              : condition.operand(1 - conjunct);
  }
  return std::nullopt;
}

/// Whether an adjustment leaves a score with a finite penalty far below the ordinary ones.
bool is_mild(const Adjustment& adjustment) {
  return adjustment.kind == Kind::add ? is_mild_bias(adjustment.operand) : adjustment.kind != Kind::keep;
}

/// Removes the causal mask from one adjustment, if it has one that could as well be applied after all the
/// adjustments. Returns whether it did.
bool extract_causality(Scores& scores, Adjustment& mask) {
  const auto all_others = [&](const Adjustment* first, auto holds) {
    return std::all_of(first, std::as_const(scores.adjustments).data() + scores.adjustments.size(),
                       [&](const Adjustment& other) { return &other == &mask || holds(other); });
  };
  // A finite penalty hides a key only if the query has some other key with an ordinary score.
  const auto hides_keys = [&](double penalty) {
    if (penalty == minus_infinity)
      return all_others(&mask, [](const Adjustment& later) {
        return later.kind != Kind::keep || later.number == minus_infinity;
      });
    return penalty <= masking_penalty && surely_at_most(scores.product.dim(-2), scores.product.dim(-1)) &&
           all_others(scores.adjustments.data(), is_mild);
  };
  const Term operand = mask.operand;
  const bool adds = mask.kind == Kind::add;
  if (const auto penalty = causal_penalty(operand, adds ? 0 : 1, scores.product)) {
    if (!(adds ? hides_keys(*penalty) : *penalty == 0 && hides_keys(mask.number))) return false;
    mask = {Kind::scale, {}, 1, mask.batch};
    return true;
  }

  const Term repeated = adds && operand.made_by<Broadcast>() != nullptr ? operand.operand(0) : operand;
  const bool adds_infinity = adds && ops::select.made(repeated) && splat_value(repeated.operand(1)) == 0 &&
                             splat_value(repeated.operand(2)) == minus_infinity;
  if (!(adds ? adds_infinity : mask.number == minus_infinity) || !hides_keys(minus_infinity)) return false;
  const auto rest = without_causality(adds ? repeated.operand(0) : operand, scores.product);
  if (!rest) return false;
  mask.operand =
      adds ? broadcast(ops::select(*rest, repeated.operand(1), repeated.operand(2)), operand.shape()) : *rest;
  return true;
}

}  // namespace

bool regroups_batch(Term x) {
  if (x.made_by<Reshape>() == nullptr) return false;
  const Term operand = x.operand(0);
  return std::min(x.rank(), operand.rank()) >= 2 && x.dim(-1) == operand.dim(-1) &&
         x.dim(-2) == operand.dim(-2);
}

bool is_rounding_cast(Term x) {
  if (x.made_by<Cast>() == nullptr) return false;
  const DType from = x.operand(0).dtype();
  return arithmetic_dtype(from) == arithmetic_dtype(x.dtype()) &&
         std::min(size_of(from), size_of(x.dtype())) >= 2;
}

Term skip_reshapes_and_casts(Term x) {
  while (x.has_one_use() && (regroups_batch(x) || is_rounding_cast(x))) x = x.operand(0);
  return x;
}

std::optional<Scaled> as_scaled(Term x) {
  const Pattern& operand = wildcards::x;
  static const Pattern form = approximately(operand * wildcards::c);
  const Match found{form, x};
  if (!found || found[operand].shape() != x.shape()) return std::nullopt;
  const double factor = found.number(wildcards::c);
  return is_moderate(factor) ? std::optional(Scaled{found[operand], factor}) : std::nullopt;
}

bool is_moderate(double factor) { return factor >= 0x1p-10 && factor <= 0x1p10; }

bool is_mild_bias(Term bias) {
  constexpr double bound = 1e10;
  while (bias.made_by<Gather>() != nullptr ||
         (bias.made_by<Movement>() != nullptr && bias.operands().size() == 1))
    bias = bias.operand(0);
  return all_elements(bias, [](double x) { return std::abs(x) < bound; });
}

std::optional<Scores> parse_scores(Term x) {
  constexpr int most_adjustments = 8;
  auto scores = parse(x, most_adjustments);
  if (!scores) return std::nullopt;
  for (Adjustment& adjustment : scores->adjustments) {
    if (adjustment.operand && extract_causality(*scores, adjustment)) scores->is_causal = true;
  }
  return scores;
}

}  // namespace ingot::passes
