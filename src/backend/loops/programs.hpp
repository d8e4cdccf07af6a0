// The schedule for irregular operators, such as argsort and scatter, which supply their own loop program.
//
// The operator's `program` emits the loops, and this schedule gives it fused reads of its operands, bounds
// checks and scratch memory. For example, in argsort(-x) each element that the sort reads is negated as it is
// loaded. On a GPU, `for_each` becomes a block-stride loop: thread t of 32 takes t, t + 32, and so on.
#pragma once

#include "backend/loops/elements.hpp"

namespace ingot::loops {

/// Builds the kernel of a group whose result comes from an irregular operator. `threads` is the number of
/// threads per task, which exceeds 1 only on a GPU.
Kernel follow_program(const Group& group, int width, std::int64_t threads = 1);

}  // namespace ingot::loops
