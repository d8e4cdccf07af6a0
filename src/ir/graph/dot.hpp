#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// A drawing for Graphviz, in which each region is a cluster.
std::string to_dot(const Function& function);

/// Lines of any text as a quoted label. Long ones are cut short.
std::string dot_label(const std::vector<std::string>& lines);

}  // namespace ingot::graph
