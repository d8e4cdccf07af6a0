// Small helpers for rules that rebuild operations and test constant operands, such as weights.
#pragma once

#include "ir/ops/generators.hpp"

namespace ingot::passes {

using graph::Term;
using graph::Terms;

/// The two sides of an operation with a constant, such as `operand * constant`.
struct WithConstant {
  Term operand;
  Term constant;
};

/// Applies the operator that produced `y` to other operands.
inline Term with_operands(Term y, const Terms& operands) {
  return y.builder().add(y.value()->producer()->op(), operands);
}

/// Whether `y` is a contraction whose second operand is a constant.
inline bool has_constant_weights(Term y) {
  return y.made_by<ops::Contraction>() != nullptr && ops::constant_value(y.operand(1)) != nullptr;
}

/// Whether `x` is a constant, and each of its elements passes the test.
inline bool all_elements(Term x, FunctionRef<bool(double)> holds) {
  if (const auto number = ops::splat_value(x)) return holds(*number);
  return ops::constant_value(x) != nullptr && std::ranges::all_of(ops::constant_value(x)->reals(), holds);
}

/// Whether `x` is a constant that varies along its last axis alone.
inline bool is_constant_row(Term x) {
  return ops::constant_value(x) != nullptr && (x.rank() == 0 || x.type().elements() == x.dim(-1));
}

}  // namespace ingot::passes
