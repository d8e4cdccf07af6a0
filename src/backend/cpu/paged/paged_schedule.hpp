// The CPU's schedule for the operators on a paged key-value cache.
#pragma once

#include "backend/cpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

/// Fits a `write_cache` or an `attend_pages`, and returns nothing for any other group.
std::optional<loops::Kernel> schedule_paged(const loops::Group& group, const Target& target);

}  // namespace ingot::cpu
