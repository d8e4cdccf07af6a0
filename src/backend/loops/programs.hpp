// The schedule for irregular operators, such as argsort and scatter, which supply their own loop program.
#pragma once

#include "backend/loops/elements.hpp"

namespace ingot::loops {

/// Builds the kernel of a group whose result comes from an irregular operator. `threads` is the number of
/// threads per task, which exceeds 1 only on a GPU.
Kernel follow_program(const Group& group, int width, std::int64_t threads = 1);

}  // namespace ingot::loops
