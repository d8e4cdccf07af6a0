#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// A dim that equals `dim` wherever the block's requirements hold, and may be far simpler. A symbol that they
/// keep from being 0 is taken as positive, so that `n - 1`, say, is known not to be negative.
Dim sharpened(const Block& block, const Dim& dim);

}  // namespace ingot::graph
