#pragma once

#include "graph/ir.hpp"

namespace ingot::graph {

/// A drawing for Graphviz, in which each region is a cluster.
std::string to_dot(const Function& function);

}  // namespace ingot::graph
