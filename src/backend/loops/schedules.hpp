// Generic schedules, which are correct for every group on any machine with vectors and threads. A back end
// falls back on them where it has no specialized schedule.
#pragma once

#include "backend/loops/elements.hpp"

namespace ingot::loops {

/// Builds a kernel for any group. `width` is the maximum number of lanes, a power of two.
Kernel schedule_generically(const Group& group, int width);

/// Builds the kernel of a group whose result comes from an irregular operator (programs.cpp). `threads` is
/// the number of threads per task, which exceeds 1 only on a GPU.
Kernel follow_program(const Group& group, int width, std::int64_t threads = 1);

/// Returns the `append` node that produces the result, if it appends to an argument, and otherwise null.
const Node* append_to_argument(const Group& group);

}  // namespace ingot::loops
