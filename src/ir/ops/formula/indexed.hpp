// Tensors whose axes are named by the indices of a formula.
#pragma once

#include "ir/ops/elementwise.hpp"

namespace ingot::ops {

/// A list of a formula's indices, each identified by its number, like the labels of an einsum.
using Labels = Integers;

/// Intersection, difference and union of labels. They keep the order of the first argument.
Labels among(Labels labels, const Labels& others);
Labels without(Labels labels, const Labels& others);
inline Labels united(const Labels& first, const Labels& second) {
  return joined(first, without(second, first));
}

/// A tensor with an index label on each axis. If there are no labels, `term` is any value that depends on no
/// index.
struct Indexed {
  Term term;
  /// One distinct label for each axis.
  Labels labels{};

  Integers axes_of(const Labels& wanted) const;
  Shape dims_of(const Labels& wanted) const { return permuted(term.shape(), axes_of(wanted)); }
  /// Transposes the term to the order `wanted`, with an axis of extent 1 for each label that it does not
  /// have.
  Term arranged(const Labels& wanted) const;
  /// Transposes and reshapes the term so that each group of labels becomes one axis.
  Term merged(const std::vector<Labels>& groups) const;
};

/// The iteration space of a formula.
struct IndexSpace {
  Shape extents;
  /// The loop order with the best memory locality, outermost first.
  Labels order;

  /// Applies an elementwise operator.
  Indexed map(const graph::Op& op, const std::vector<Indexed>& operands) const;
  Indexed map(const Function& function, const std::vector<Indexed>& operands) const {
    return map(std::make_shared<Map>(function), operands);
  }
  /// Broadcasts `x` along those of `labels` that it does not have.
  Indexed spread(const Indexed& x, const Labels& labels) const;
};

/// Reduces `x` along all its labels that are not in `kept`.
Indexed reduced_to(const Combiner& how, const Indexed& x, const Labels& kept);

/// Sums a product along all labels that are not `kept`, a pair of factors at a time
/// (ir/ops/formula/product_sum.cpp).
Indexed sum_of_product(const IndexSpace& space, std::vector<Indexed> factors, const Labels& kept);

}  // namespace ingot::ops
