#pragma once

#include "graph/printer.hpp"

namespace ingot::graph {

/// `name = value` for each attribute.
std::vector<std::string> spell_attributes(const Operator& op, const PrintOptions& options);

}  // namespace ingot::graph
