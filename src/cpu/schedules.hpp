// From fused groups to Kernel IR, for CPUs.
#pragma once

#include "cpu/target.hpp"
#include "loops/elements.hpp"

namespace ingot::cpu {

/// A Graph IR pass that lays out the operands of contractions for `schedule_tiles`.
void pack_contractions(graph::Function& function, const Target& target);

/// The best schedule that fits the group.
loops::Kernel schedule(const loops::Group& group, const Target& target);

/// A contraction with a packed operand, in register tiles.
std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target);

/// A pool or a depthwise convolution, with lanes along the channels.
std::optional<loops::Kernel> schedule_window(const loops::Group& group, const Target& target);

}  // namespace ingot::cpu
