// Prints operator attributes and tensor constants in the syntax of Graph IR text.
#pragma once

#include "ir/graph/printer.hpp"

namespace ingot::graph {

/// Returns a constant's type and elements as text, such as `f32[2] {1, 2}`.
std::string spell_tensor(const Tensor& tensor, const PrintOptions& options);

/// Returns `name = value` for each attribute, except those that are at an implicit default.
std::vector<std::string> spell_attributes(const Operator& op, const PrintOptions& options);

}  // namespace ingot::graph
