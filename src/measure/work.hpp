// What a kernel must do, whichever way it is scheduled.
#pragma once

#include "graph/ir.hpp"

namespace ingot::measure {

/// The arithmetic of a `fused` node's operators as they are defined: two operations for each summand of a
/// contraction, and one for each other summand or computed element.
Dim count_operations(const graph::Node& fused);

/// For each operand of a `fused` node, the bytes that its result can depend on.
std::vector<Dim> count_bytes_read(const graph::Node& fused);

}  // namespace ingot::measure
