#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// Makes a function with `random_key` nodes pure. It must run before anything moves, merges or repeats nodes.
/// Running it again changes nothing.
void split_random_keys(graph::Function& function);

}  // namespace ingot::passes
