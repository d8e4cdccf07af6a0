// What the operators' gradient rules share. A rule is made of operators that have rules, so a gradient can be
// differentiated again.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

Term zeros(Term like, Shape shape);
/// `x` where the condition holds, and zero elsewhere even if `x` is not a number there.
Term masked(Term condition, Term x);
Term is_zero(Term x);

/// Sums `adjoint` along the axes that `operand` lacks, or has with the constant extent 1.
Term unbroadcast(Term adjoint, Term operand);

/// The gradient of a formula without regions: builds it, and then applies its nodes' rules from last to
/// first.
Terms pull_back(const Terms& operands, Term adjoint, FunctionRef<Term(const Terms&)> formula);

/// Each element of some tensors belongs to one group, and a combiner makes one element of each group.
struct Grouping {
  /// The groups' totals, for tensors shaped like the members.
  FunctionRef<Term(const Combiner& how, const Terms& members)> combine;
  /// The element of each one's group, for the elements of a member. It may leave axes to broadcast.
  FunctionRef<Term(Term groups, std::size_t member)> spread;
};
/// The gradient of `result`, which `how` made of the members. Equal extremes share it evenly.
Terms share_out(const Combiner& how, const Grouping& grouping, const Terms& members, Term result,
                Term adjoint);

}  // namespace ingot::ops
