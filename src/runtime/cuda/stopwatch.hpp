#pragma once

#include "runtime/cuda/steps.hpp"

namespace ingot::runtime::cuda {

/// How many microseconds the device takes for steps that can be run again and again. With `as_graph` the
/// host's time to launch them is left out, as it will be when they are replayed. Throws Error.
double measure(const Steps& steps, Handle stream, bool as_graph);

}  // namespace ingot::runtime::cuda
