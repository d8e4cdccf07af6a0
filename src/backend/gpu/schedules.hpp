// From fused groups to Kernel IR, for GPUs. A task is the work of one thread, or of a team of threads that
// share memory and meet at barriers. Neighbouring threads take neighbouring vectors, so their accesses
// coalesce.
#pragma once

#include "backend/gpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::gpu {

/// The best schedule that fits the group.
loops::Kernel schedule(const loops::Group& group, const Target& target);

/// Whether there is a schedule for a composite, which then is not lowered.
bool keeps_whole(const graph::Node& composite, const Target& target);

/// How many of a kernel's tasks run at a time. Each has scratch memory of its own.
Dim count_workers(const loops::Kernel& kernel);

// The schedules for teams. Each gives nothing for a group that it does not fit.
std::optional<loops::Kernel> schedule_attention(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_rows(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_columns(const loops::Group& group, const Target& target);

}  // namespace ingot::gpu
