// Counts a node's arithmetic operations (FLOPs), for cost models and profiles.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::ops {

/// Counts two operations for each summand of a contraction, one for each summand of another reduction, and
/// one for each element of an elementwise result. A composite counts as its lowering. Regions are not
/// counted.
Dim operations_of(const graph::Node& node);

}  // namespace ingot::ops
