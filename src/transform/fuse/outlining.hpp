// Creates and dissolves `fused` nodes, each of which becomes one kernel.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// Moves nodes into a new `fused` node. Only the last may have uses outside them.
void outline(const std::vector<graph::Node*>& nodes);

/// Puts the nodes of a `fused` node in its place, and returns them.
std::vector<graph::Node*> dissolve(graph::Node& fused);

/// Visits every block but the regions of `fused` nodes, the innermost first.
void for_each_unfused_block(graph::Block& block, FunctionRef<void(graph::Block&)> visit);

}  // namespace ingot::passes
