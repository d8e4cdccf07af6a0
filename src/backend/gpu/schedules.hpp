// GPU schedules, which turn fused groups into Kernel IR. A task is the work of one thread, or of a thread
// block, whose threads share memory and synchronize at barriers. Adjacent threads take adjacent vectors, so
// that their memory accesses coalesce.
#pragma once

#include "backend/gpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::gpu {

/// Builds a group's kernel with the most specialized schedule that applies.
loops::Kernel schedule(const loops::Group& group, const Target& target);

/// Whether a composite operator has a schedule of its own, and so must not be lowered.
bool keeps_whole(const graph::Node& composite, const Target& target);

/// Returns the number of a kernel's tasks that run at a time. Each has its own scratch memory.
Dim count_workers(const loops::Kernel& kernel);

// The schedules that use thread blocks. Each returns nothing if it does not apply to the group.
std::optional<loops::Kernel> schedule_attention(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_rows(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_columns(const loops::Group& group, const Target& target);

/// Describes how cuBLAS or cuDNN could compute a group, for the autotuner to try (library_route.cpp).
/// Returns the fields of an `abi::Contraction`, or nothing if a library cannot read the operands in place.
/// `kernel` is the group's own kernel. `add` adds a helper kernel to the module, and returns its number.
std::vector<Dim> describe_contraction(const loops::Group& group, const loops::Kernel& kernel,
                                      const Target& target,
                                      FunctionRef<std::size_t(const kernel::Function&)> add);

}  // namespace ingot::gpu
