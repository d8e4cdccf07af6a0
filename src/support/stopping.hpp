// Cooperative cancellation. The flag of the innermost `StopScope` is thread-local, and not a parameter,
// because the compiler may run a model from almost anywhere: adding one node to a graph can fold a constant.
#pragma once

#include "ingot/stop.hpp"

namespace ingot {

/// Returns this thread's flag, or null outside any `StopScope`.
StopFlag* current_stop_flag();
/// Throws `Stopped` if this thread's work has been cancelled. Every long-running loop calls this function.
void check_stop();

}  // namespace ingot
