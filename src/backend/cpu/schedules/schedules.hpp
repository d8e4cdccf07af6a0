// From fused groups to Kernel IR, for CPUs, and the Graph IR passes that prepare for that.
#pragma once

#include "backend/cpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

/// Whether a composite has a schedule, and so should not be lowered.
bool keeps_whole(const graph::Node& composite);

/// Gives each convolution to Winograd's algorithm, if that is the fastest for it.
void choose_winograd(graph::Function& function, const Target& target);
/// Rounds the operands of the contractions that are left, where the weights are constants or inputs.
void multiply_in_bf16(graph::Function& function, const Target& target);
/// Packs the codes of the weights that floats are multiplied by, for the register tile to decode.
void pack_codes(graph::Function& function, const Target& target);
/// Lays out the operands of contractions for the register tile.
void pack_contractions(graph::Function& function, const Target& target);
/// Joins `fused` convolutions and pools where the images between them would not stay in cache.
void chain_kernels(graph::Function& function, const Target& target);

/// The best schedule that fits the group.
loops::Kernel schedule(const loops::Group& group, const Target& target);

// Each gives nothing for a group that it does not fit.
std::optional<loops::Kernel> schedule_attention(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_winograd(const loops::Group& group, const Target& target);
/// Convolutions and pools that each read the one before, or one pool or depthwise convolution.
std::optional<loops::Kernel> schedule_lines(const loops::Group& group, const Target& target);
/// One contraction with a packed operand.
std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target);

}  // namespace ingot::cpu
