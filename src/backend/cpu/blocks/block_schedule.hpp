// The CPU's schedule for `block_product`.
#pragma once

#include "backend/cpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

std::optional<loops::Kernel> schedule_block_product(const loops::Group& group, const Target& target);

}  // namespace ingot::cpu
