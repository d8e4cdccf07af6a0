#pragma once

#include "backend/loops/elements.hpp"

namespace ingot::loops {

/// The kernel of a group whose result comes from an irregular operator, which brings its own loops. Each task
/// has `threads`, which only a GPU can give more than one of.
Kernel follow_program(const Group& group, int width, std::int64_t threads = 1);

}  // namespace ingot::loops
