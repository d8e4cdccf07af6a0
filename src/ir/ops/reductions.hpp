// Reductions along whole axes.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

extern const Combiner summing;
extern const Combiner multiplying;
extern const Combiner maximizing;
extern const Combiner minimizing;

/// Reduces along `axes`, which must be ascending. They stay in the result with extent 1.
struct Reduce final : Define<Reduce, Reduction> {
  const Combiner& how;
  std::string_view mnemonic = how.reduction;
  Integers axes;

  explicit Reduce(const Combiner& how, Integers axes = {}) : how(how), axes(std::move(axes)) {}
  std::vector<Attribute> attributes() override { return {{"axes", &axes}}; }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;

  const Combiner& combiner() const override { return how; }
  Shape domain(const Types& operands) const override { return permuted(operands[0].shape, axes); }
  Summand summand(const Index& index, const Index& point, const Types& operands) const override;
  /// Tied minima or maxima share the adjoint evenly.
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Whether a node is a `Reduce` whose axes include the innermost that has more than one element.
bool reduces_rows(const graph::Node& node);

/// The axes may come in any order.
Term reduce(const Combiner& how, Term x, Integers axes);
Term mean(Term x, const Integers& axes);

}  // namespace ingot::ops
