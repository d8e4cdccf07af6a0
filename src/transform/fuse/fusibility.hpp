// The legality and profitability rules of fusion: which nodes may share a kernel.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// Whether a node decides its kernel's loops: a reduction, or a composite that the back end keeps whole.
bool is_anchor(const graph::Node& node);

/// Whether a node is computed by a kernel. Weights and control flow are not.
bool is_computed(const graph::Node& node);

/// Whether a node presents packed weights to a contraction. Its operands must be whole and in memory.
bool unpacks(const graph::Node& node);

/// Whether a node is an *immediate*, by analogy with an instruction's immediate operand: it costs nothing
/// inside a kernel, so every kernel that uses it gets a copy. Splats, `iota` and `unpack` are examples. So
/// are the last cheap steps that make a large mask for attention, which cost less than storing it.
bool is_immediate(const graph::Node& node);

/// Whether a node's result is a contiguous range of its operand's memory, and so needs no kernel of its own.
bool is_alias(const graph::Node& node);

/// Whether a schedule exists for these nodes that does no costly work twice. The nodes must be in program
/// order, and only the last may have uses outside them. If the target `transposes_in_blocks`, some transposes
/// are quicker in a kernel of their own.
bool can_share_kernel(const std::vector<graph::Node*>& nodes, bool transposes_in_blocks);

}  // namespace ingot::passes
