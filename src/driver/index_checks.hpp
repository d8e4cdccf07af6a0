// Describes a run-time bounds check, so that its error can name the input that held the bad index.
#pragma once

#include "backend/loops/elements.hpp"
#include "runtime/bad_index.hpp"

namespace ingot::driver {

/// Names the node of a check, and traces its indices back to the inputs of `function`. If the check's node is
/// inside a kernel, `fused` is the node of that kernel.
runtime::IndexCheck describe_check(const loops::IndexUse& use, const graph::Function& function,
                                   const graph::Node* fused = nullptr);

}  // namespace ingot::driver
