// Times steps on the device with CUDA events, for the autotuner.
#pragma once

#include "runtime/cuda/steps.hpp"

namespace ingot::runtime::cuda {

/// Returns the device's time for `steps` in microseconds. They must be safe to run repeatedly. If `as_graph`
/// is set, the CPU's launch overhead is excluded, as it will be when they are replayed. Throws Error.
double measure(const Steps& steps, Handle stream, bool as_graph);

}  // namespace ingot::runtime::cuda
