#pragma once

#include "loops/elements.hpp"

namespace ingot::loops {

/// The kernel of a group whose result comes from an irregular operator, which brings its own loops.
Kernel follow_program(const Group& group, int width);

}  // namespace ingot::loops
