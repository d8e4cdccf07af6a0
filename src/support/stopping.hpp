// The flag of this thread's innermost `StopScope`. It belongs to the thread, and is not passed along, because
// the compiler may run a model from almost anywhere: adding one node to a graph can fold a constant.
#pragma once

#include "ingot/stop.hpp"

namespace ingot {

/// Null outside any scope.
StopFlag* current_stop_flag();
/// Returns the flag that was current before.
StopFlag* exchange_stop_flag(StopFlag* flag);

/// Throws `Stopped` if this thread's work is to stop. Every loop that may take long calls it.
void check_stop();

}  // namespace ingot
