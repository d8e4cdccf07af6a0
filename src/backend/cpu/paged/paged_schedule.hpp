// The CPU's schedule for attention over a paged key-value cache.
#pragma once

#include "backend/cpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

/// Fits an `attend_pages` whose cache is in memory, and returns nothing for any other group.
std::optional<loops::Kernel> schedule_paged_attention(const loops::Group& group, const Target& target);

}  // namespace ingot::cpu
