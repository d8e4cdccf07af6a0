// Helpers for the operators' gradient rules (vector-Jacobian products). A rule builds only operators that
// have rules themselves, so a gradient can be differentiated again.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

Term zeros(Term like, Shape shape);
/// Returns `x` where the condition holds, and zero elsewhere, even where `x` is NaN.
Term masked(Term condition, Term x);
Term is_zero(Term x);

/// Sums `adjoint` along the axes that are missing from `operand`, or have the constant extent 1 there.
Term unbroadcast(Term adjoint, Term operand);

/// Returns the operands' gradients for a formula without regions, by reverse-mode differentiation: builds the
/// formula, and applies its nodes' rules from last to first.
Terms pull_back(const Terms& operands, Term adjoint, FunctionRef<Term(const Terms&)> formula);

/// Describes a reduction or a scatter for `reduction_gradient`. Each element of the input tensors, the
/// *members*, belongs to one group, and each group is combined into one element of the result.
struct Grouping {
  /// Returns each group's total, given tensors shaped like the members.
  FunctionRef<Term(const Combiner& how, const Terms& members)> combine;
  /// Returns, for each element of a member, its group's element of `groups`. The result may need
  /// broadcasting.
  FunctionRef<Term(Term groups, std::size_t member)> spread;
};
/// Returns the members' gradients, where `result` is their combination by `how`. Tied minima or maxima share
/// the adjoint evenly.
Terms reduction_gradient(const Combiner& how, const Grouping& grouping, const Terms& members, Term result,
                         Term adjoint);

}  // namespace ingot::ops
