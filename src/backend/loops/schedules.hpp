// Schedules that are right for every group, on every machine with vectors and threads. A back end uses them
// where it has nothing better.
#pragma once

#include "backend/loops/elements.hpp"

namespace ingot::loops {

/// `width` is the most lanes to work on at once, a power of two.
Kernel schedule_generically(const Group& group, int width);

/// The node that makes the result, if that is an argument with something appended.
const Node* append_to_argument(const Group& group);

}  // namespace ingot::loops
