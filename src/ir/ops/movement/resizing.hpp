// Finds the loop-carried tensors that a loop only lengthens or only shortens. Such a tensor can stay where it
// is from one iteration to the next, so that an iteration costs no more than what it adds:
//
//   loop (list: [n, 8]) { yield concat(list, row) }    appends to a buffer whose capacity doubles
//   loop (list: [n, 8]) { yield list[1:] }             moves the start of a view
//
// The steps may be inside branches and inner loops. Neither kind overwrites an element, so all the earlier
// versions of the tensor stay valid. A loop that does both would, and copies its tensor instead.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::ops {

struct Resizing {
  /// The `concat` or `assemble` nodes that append. There are none if the tensor shrinks.
  std::vector<graph::Node*> appends;
  /// The tensor's versions at which control flow merges: arguments of loops, and results of branches.
  std::vector<const graph::Value*> joins;
};

/// Returns how a `loop` resizes the carried value at `position`, or nullopt if it changes it in any other way
/// or not at all.
std::optional<Resizing> find_resizing(const graph::Node& loop, std::size_t position);

}  // namespace ingot::ops
