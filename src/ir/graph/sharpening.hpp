// Simplifies a dim using the facts that a block checks at run time.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// Returns a dim that equals `dim` whenever the block's requirements hold, and may be far simpler. A symbol
/// that the requirements keep from being 0 is assumed positive. For example, given `n >= 1`, `max(n - 1, 0)`
/// becomes `n - 1`.
Dim sharpened(const Block& block, const Dim& dim);

}  // namespace ingot::graph
