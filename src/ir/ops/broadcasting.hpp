// NumPy's broadcasting over symbolic dims. Operators broadcast only a dim that is the constant 1. Where a dim
// may turn out to be 1, an explicit `broadcast` comes first, and steps by 0 or 1 as the run decides.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// The type rule for shapes that differ only where one has the constant 1 or lacks the axis.
Shape infer_broadcast(const Inference& inference, const std::vector<Shape>& shapes);

/// The shape that two broadcast to, provided that they do.
Shape broadcast_shapes(const Shape& left, const Shape& right);

/// The dims that were broadcast together to give `dim`, or else `dim` alone.
Shape broadcast_parts(const Dim& dim);

/// Whether `y` is a `broadcast` that repeats only along axes that are known to have extent 1.
bool is_plain_broadcast(Term y);

/// Adds the explicit broadcasts that `infer_broadcast` needs, over all but the last `kept` axes.
Terms broadcast_unproved(Terms operands, std::size_t kept = 0);

}  // namespace ingot::ops
