#pragma once

#include "ir/graph/operator.hpp"

namespace ingot::ops {

/// One of each operator, with default attributes.
const std::vector<graph::Op>& all_operators();

}  // namespace ingot::ops
