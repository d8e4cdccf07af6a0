// Exports Graph IR in Graphviz's DOT language.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// Returns the function as a DOT graph, in which each region is a cluster.
std::string to_dot(const Function& function);

}  // namespace ingot::graph
