// The pass `predicate`, which predication.cpp explains.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// Skips costly work whose result a `select` throws away. It runs after packing, so no weight is stored
/// twice.
void predicate(graph::Function& function);

}  // namespace ingot::passes
