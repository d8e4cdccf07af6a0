// From fused groups to Kernel IR, for GPUs. A task is the work of one thread, or of a team of threads that
// share memory and meet at barriers. Neighbouring threads take neighbouring elements, so their accesses
// coalesce.
#pragma once

#include "loops/elements.hpp"

namespace ingot::gpu {

/// The best schedule that fits the group.
loops::Kernel schedule(const loops::Group& group);

/// How many of a kernel's tasks run at a time. Each has scratch memory of its own.
Dim count_workers(const loops::Kernel& kernel);

// The schedules for teams. Each gives nothing for a group that it does not fit.
std::optional<loops::Kernel> schedule_tiles(const loops::Group& group);
std::optional<loops::Kernel> schedule_rows(const loops::Group& group);

}  // namespace ingot::gpu
