// NumPy's broadcasting over symbolic dims. An operator broadcasts implicitly only along a dim that is the
// constant 1. If a symbolic dim may be 1 at run time, the builder inserts an explicit `broadcast`, whose
// stride along that axis is 0 or 1, depending on the dim's value.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// The type rule for operands whose shapes differ only where one has the constant 1 or lacks the axis. It
/// leaves out the last `kept` axes, which every operand must have.
Shape infer_broadcast(const Inference& operands, std::size_t kept = 0);

/// Returns the broadcast of two shapes. It does not check that they are compatible.
Shape broadcast_shapes(const Shape& left, const Shape& right);

/// Returns the dims that were broadcast together to make `dim`, or else `dim` alone.
Shape broadcast_parts(const Dim& dim);

/// Whether `dim` is the broadcast of so many dims that it should be replaced by a symbol.
bool is_wide_broadcast(const Dim& dim);
/// Returns the broadcast of these dims, of which any may be 1 or 0.
Dim broadcast_of(Shape dims);

/// Whether `y` is a `broadcast` that repeats only along axes that are known to have extent 1.
bool is_plain_broadcast(Term y);

/// Adds the explicit broadcasts that `infer_broadcast` needs, over all but the last `kept` axes.
Terms broadcast_unproved(Terms operands, std::size_t kept = 0);

}  // namespace ingot::ops
