#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// The part of `fold_scales` that folds a scale into the weights before it, and never into those after it.
void fold_scales_backward(graph::Function& function);

}  // namespace ingot::passes
