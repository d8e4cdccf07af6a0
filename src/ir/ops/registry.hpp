// The list of all Graph IR operators, in which an operator can be looked up by name.
#pragma once

#include "ir/graph/operator.hpp"

namespace ingot::ops {

/// Returns one instance of each operator, with default attributes.
const std::vector<graph::Op>& all_operators();

}  // namespace ingot::ops
