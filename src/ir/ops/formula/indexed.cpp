#include "ir/ops/formula/indexed.hpp"

#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](std::int64_t label) { return !contains(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](std::int64_t label) { return contains(others, label); });
  return labels;
}

Integers Indexed::axes_of(const Labels& wanted) const {
  return mapped(wanted, [&](std::int64_t label) -> std::int64_t {
    return std::ranges::find(labels, label) - labels.begin();
  });
}

Term Indexed::arranged(const Labels& wanted) const {
  return merged(mapped(wanted, [&](std::int64_t label) { return among({label}, labels); }));
}

Term Indexed::merged(const std::vector<Labels>& groups) const {
  Labels all;
  for (const Labels& group : groups) all = joined(all, group);
  return reshape(transpose(term, axes_of(all)),
                 mapped(groups, [&](const Labels& group) { return product(dims_of(group)); }));
}

Indexed IndexSpace::map(const graph::Op& op, const std::vector<Indexed>& operands) const {
  Labels labels;
  for (const Indexed& operand : operands) labels = united(labels, operand.labels);
  // If an operand has every label, the result takes its axis order, so that it needs no transpose.
  const auto whole =
      std::ranges::find(operands, labels.size(), [](const Indexed& x) { return x.labels.size(); });
  labels = whole != operands.end() ? whole->labels : among(order, labels);
  const auto aligned = [&](const Indexed& x) {
    // Leading axes of extent 1 are left to broadcasting.
    return x.arranged({std::ranges::find_first_of(labels, x.labels), labels.end()});
  };
  return {operands.front().term.builder().add(op, mapped(operands, aligned)), labels};
}

Indexed IndexSpace::spread(const Indexed& x, const Labels& labels) const {
  const Labels all = joined(without(labels, x.labels), x.labels);
  return {broadcast(x.term, permuted(extents, all)), all};
}

Indexed reduced_to(const Combiner& how, const Indexed& x, const Labels& kept) {
  const Labels left = among(x.labels, kept);
  Integers axes = x.axes_of(without(x.labels, kept));
  Term partial = x.term;
  // A reduction to few elements has few parallel tasks. Reducing the outermost axis in a second step lets
  // threads share the work on an operand that is never stored.
  constexpr std::int64_t few = 16;
  if (axes.size() > 1 && !is_narrow_float(partial.dtype()) && estimate(product(x.dims_of(left))) <= few) {
    partial = reduce(how, partial, part(axes, 1, axes.size()));
    axes.resize(1);
  }
  return {reshape(reduce(how, partial, axes), x.dims_of(left)), left};
}

}  // namespace ingot::ops
