// Counts a kernel's operations and bytes, which do not depend on how it is scheduled.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::measure {

/// Counts of operations, in the units of `ops::operations_of`.
struct Operations {
  /// The operations that the model's operators define, whatever the algorithm.
  Dim defined;
  /// The f32 operations that would take as long as the chosen algorithms do. Winograd's convolution and dot
  /// instructions need fewer than are defined.
  Dim performed;
};

Operations count_operations(const graph::Node& fused);

/// Returns the bytes of each operand of a `fused` node that its result can depend on.
std::vector<Dim> count_bytes_read(const graph::Node& fused);

}  // namespace ingot::measure
