// The CPU's schedules, which lower fused groups to Kernel IR, and the Graph IR passes that prepare for them.
#pragma once

#include "backend/cpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

/// Whether a composite has a schedule, and so should not be lowered.
bool keeps_whole(const graph::Node& composite);

/// Makes contractions of narrow floats take their first operand in f32, and leaves their weights narrow.
void widen_products(graph::Function& function, const Target& target);
/// Replaces each convolution by a Winograd convolution, where the cost model finds that fastest.
void choose_winograd(graph::Function& function, const Target& target);
/// Rounds the operands of the remaining f32 contractions to bf16, where the weights are constants or inputs.
void multiply_in_bf16(graph::Function& function, const Target& target);
/// Packs the quantized weights of float products, in a block format that their kernels decode.
void pack_quantized_weights(graph::Function& function);
/// Lays out the operands of contractions for the register tile.
void pack_contractions(graph::Function& function, const Target& target);
/// Joins `fused` convolutions and pools where the feature maps between them would not stay in cache.
void chain_kernels(graph::Function& function, const Target& target);

/// Builds a kernel with the best schedule that fits the group.
loops::Kernel schedule(const loops::Group& group, const Target& target);

// Each specialized schedule returns nothing for a group that it does not fit.
std::optional<loops::Kernel> schedule_attention(const loops::Group& group, const Target& target);
/// Fits one matrix product whose second operand is not packed.
std::optional<loops::Kernel> schedule_sweeps(const loops::Group& group, const Target& target);
/// Fits one matrix product whose second operand is in panels of one column.
std::optional<loops::Kernel> schedule_inner_products(const loops::Group& group, const Target& target);
std::optional<loops::Kernel> schedule_winograd(const loops::Group& group, const Target& target);
/// Fits one pool that has few channels or a large window.
std::optional<loops::Kernel> schedule_separable_pool(const loops::Group& group, const Target& target);
/// Fits a chain of convolutions and pools, or one pool or depthwise convolution.
std::optional<loops::Kernel> schedule_lines(const loops::Group& group, const Target& target);
/// Fits one contraction with a packed operand.
std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target);
/// Fits a map or a plain reduction whose last axis is short, or is not contiguous in every operand. `width`
/// is the number of lanes that the generic schedule would use.
std::optional<loops::Kernel> schedule_movement(const loops::Group& group, const Target& target, int width);
/// Takes only outer reductions, and fits those whose rows are long and contiguous.
std::optional<loops::Kernel> schedule_columns(const loops::Group& group, int width);

}  // namespace ingot::cpu
