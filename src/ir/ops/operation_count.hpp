// Counts a node's arithmetic operations (FLOPs) and a value's bytes, for cost models and profiles.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::ops {

/// The operations that cost models charge for one element of a costly function, such as `exp`.
inline constexpr std::int64_t costly_steps = 16;

/// Counts two operations for each summand of a contraction, one for each summand of another reduction, and
/// one for each element of an elementwise result. A composite counts as its lowering. Regions are not
/// counted.
Dim operations_of(const graph::Node& node);

/// Counts the operations of a node and of its regions, at the typical sizes.
double typical_operations(const graph::Node& node);

inline std::int64_t typical_bytes(const graph::Value* value) {
  return std::max<std::int64_t>(estimate(value->type().bytes()), 0);
}

}  // namespace ingot::ops
