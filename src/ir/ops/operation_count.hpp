#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::ops {

/// Two for each summand of a contraction, and one for each other summand or computed element. What a node's
/// regions do is not counted.
Dim operations_of(const graph::Node& node);

}  // namespace ingot::ops
