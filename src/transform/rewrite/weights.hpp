// Questions that the passes which change weights share.
#pragma once

#include "ir/ops/generators.hpp"

namespace ingot::passes {

using graph::Term;
using graph::Terms;

/// The operator that made `y`, on other operands.
inline Term with_operands(Term y, const Terms& operands) {
  return y.builder().add(y.value()->producer()->op(), operands);
}

inline bool has_constant_weights(Term y) {
  return y.made_by<ops::Contraction>() != nullptr && ops::constant_value(y.operand(1)) != nullptr;
}

/// Whether `x` is a constant that varies along its last axis alone.
inline bool is_constant_row(Term x) {
  return ops::constant_value(x) != nullptr && (x.rank() == 0 || x.type().elements() == x.dim(-1));
}

}  // namespace ingot::passes
