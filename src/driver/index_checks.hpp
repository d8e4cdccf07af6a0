#pragma once

#include "backend/loops/elements.hpp"
#include "runtime/bad_index.hpp"

namespace ingot::driver {

/// Names the node of a check, and traces its indices back to the inputs of `function`. `fused` is the node
/// whose region holds that of the check, if any does.
runtime::IndexCheck describe_check(const loops::IndexUse& use, const graph::Function& function,
                                   const graph::Node* fused = nullptr);

}  // namespace ingot::driver
