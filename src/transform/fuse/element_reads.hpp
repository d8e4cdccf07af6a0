// Dependence analysis of one node: which operand elements an element of its result is computed from.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::passes {

/// Returns the operand elements that a node reads for the element `index` of its result. `point` is a point
/// in the domain of a reduction. Returns nullopt unless the node is elementwise, a reduction or a movement.
std::optional<std::vector<ops::SourceElement>> reads_of(const graph::Node& node, const Index& index,
                                                        const Index& point);

}  // namespace ingot::passes
