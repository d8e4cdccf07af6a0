#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// Does now what is known of a program's work on objects: it inlines calls, unrolls recursion over known
/// data, and reads references from a simulated store. Its work is bounded, and what it leaves is done at run
/// time.
void evaluate_partially(graph::Function& function);

}  // namespace ingot::passes
