// Tensors whose axes are named by the indices of a formula.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Indices, each by its number in the formula.
using Labels = Integers;

Labels among(Labels labels, const Labels& others);
Labels without(Labels labels, const Labels& others);
inline Labels united(const Labels& first, const Labels& second) {
  return joined(first, without(second, first));
}

/// A scalar for each value of some indices. Without labels it is any term, and the same for every index.
struct Indexed {
  Term term;
  /// One for each axis, and none twice.
  Labels labels{};

  Integers axes_of(const Labels& wanted) const;
  Shape dims_of(const Labels& wanted) const { return permuted(term.shape(), axes_of(wanted)); }
  /// With an axis for each of `wanted`, which has extent 1 if that is not among its own labels.
  Term arranged(const Labels& wanted) const;
  /// With an axis for each group of its labels.
  Term merged(const std::vector<Labels>& groups) const;
};

/// All the indices of a formula.
struct IndexSpace {
  Shape extents;
  /// The nest of loops that reads memory best, outermost first.
  Labels order;

  /// Applies an elementwise operator.
  Indexed map(const graph::Op& op, const std::vector<Indexed>& operands) const;
  /// Repeats along those of `labels` that `x` lacks.
  Indexed spread(const Indexed& x, const Labels& labels) const;
};

/// Combines along all its labels that are not `kept`.
Indexed reduced_to(const Combiner& how, const Indexed& x, const Labels& kept);

/// Sums a product along all labels that are not `kept`, a pair of factors at a time
/// (ir/ops/formula/product_sum.cpp).
Indexed sum_of_product(const IndexSpace& space, std::vector<Indexed> factors, const Labels& kept);

}  // namespace ingot::ops
