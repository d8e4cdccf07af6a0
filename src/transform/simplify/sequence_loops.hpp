#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// Takes out of a loop over a sequence what can be done for all its rows at once.
void hoist_sequences(graph::Function& function);

}  // namespace ingot::passes
