#pragma once

#include "ir/graph/printer.hpp"

namespace ingot::graph {

/// Its type and its elements.
std::string spell_tensor(const Tensor& tensor, const PrintOptions& options);

/// `name = value` for each attribute.
std::vector<std::string> spell_attributes(const Operator& op, const PrintOptions& options);

}  // namespace ingot::graph
