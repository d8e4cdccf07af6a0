#include "ir/ops/gradients.hpp"

#include <unordered_map>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

Term count(const Grouping& grouping, const Terms& truths, DType dtype) {
  return grouping.combine(summing, mapped(truths, [&](Term truth) { return cast(truth, dtype); }));
}

/// The gradient of a product. Each factor receives the product of the others, which is the whole product
/// divided by that factor unless there are zeros. If one of the others is zero, that zero stays a factor, so
/// that the second derivative is exact too.
Terms product_gradient(const Grouping& grouping, const Terms& members, Term adjoint) {
  const Terms vanishes = mapped(members, is_zero);
  const Terms nonzero = mapped(members, [](Term x) { return select(is_zero(x), scalar_like(x, 1), x); });
  const Term whole = adjoint * grouping.combine(multiplying, nonzero);
  const Term zero_count = count(grouping, vanishes, DType::i64);
  const Terms own_zeros = mapped(members, [](Term x) { return masked(is_zero(x), x); });
  const Term all_zeros = grouping.combine(summing, own_zeros);
  return mapped(count_from(0, std::ssize(members)), [&](std::int64_t i) {
    const Term other_zeros = grouping.spread(zero_count, i) - cast(vanishes[i], DType::i64);
    const Term share = grouping.spread(whole, i) / nonzero[i];
    // An overflowed product must not be multiplied by the zero, which would make NaN.
    const Term meets_zero = bit_and(is_zero(other_zeros - 1), is_zero(share - share));
    return select(is_zero(other_zeros), share,
                  masked(meets_zero, share) * (grouping.spread(all_zeros, i) - own_zeros[i]));
  });
}

}  // namespace

Term zeros(Term like, Shape shape) { return broadcast(scalar_like(like, 0), std::move(shape)); }
Term masked(Term condition, Term x) { return select(condition, x, scalar_like(x, 0)); }
Term is_zero(Term x) { return equal(x, scalar_like(x, 0)); }

Term unbroadcast(Term adjoint, Term operand) {
  Integers axes = count_from(0, adjoint.rank());
  const std::int64_t added = adjoint.rank() - operand.rank();
  std::erase_if(axes, [&](std::int64_t axis) { return axis >= added && operand.dim(axis - added) != 1; });
  return reshape(reduce(summing, adjoint, axes), operand.shape());
}

Terms pull_back(const Terms& operands, Term adjoint, FunctionRef<Term(const Terms&)> formula) {
  graph::Builder& builder = adjoint.builder();
  // Folding would look through an operand to its producer, so each is hidden behind an identity cast.
  const Terms variables = mapped(operands, [&](Term x) {
    return builder.term(builder.insert(std::make_shared<Cast>(x.dtype()), {x}).result());
  });
  const Term result = formula(variables);

  std::unordered_map<const graph::Value*, Term> adjoints{{result.value(), reshape(adjoint, result.shape())}};
  const auto is_variable = [&](const graph::Node& node) {
    return std::ranges::any_of(variables, [&](Term x) { return x.value()->producer() == &node; });
  };
  for (auto node = result.value()->producer()->position(); !is_variable(*node); --node) {
    const Term own = adjoints[node->result()];
    if (!own) continue;
    const Terms gradients =
        node->op()->gradient(builder.terms(node->operands()), builder.term(node->result()), own);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      Term& total = adjoints[node->operand(i)];
      if (gradients[i]) total = total ? total + gradients[i] : gradients[i];
    }
  }
  return mapped(variables, [&](Term x) { return adjoints[x.value()]; });
}

Terms reduction_gradient(const Combiner& how, const Grouping& grouping, const Terms& members, Term result,
                         Term adjoint) {
  const Integers numbers = count_from(0, std::ssize(members));
  if (&how == &summing)
    return mapped(numbers,
                  [&](std::int64_t i) { return broadcast(grouping.spread(adjoint, i), members[i].shape()); });
  if (&how == &multiplying) return product_gradient(grouping, members, adjoint);
  const Terms wins =
      mapped(numbers, [&](std::int64_t i) { return equal(members[i], grouping.spread(result, i)); });
  const Term share =
      cast(widened(adjoint) / count(grouping, wins, arithmetic_dtype(adjoint.dtype())), adjoint.dtype());
  return mapped(numbers, [&](std::int64_t i) { return masked(wins[i], grouping.spread(share, i)); });
}

}  // namespace ingot::ops
