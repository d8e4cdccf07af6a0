// The backward analysis behind predication: finds the nodes of a block that are needed only under a flag. A
// *flag* is the condition of a `select`, if it is one boolean or one for each row. A node is needed only
// under a flag if each of its readers is the same arm of such a `select`, or is itself needed only under
// that flag. Under a per-row flag, the node must also compute each row from the same row of its operands.
#pragma once

#include <unordered_map>

#include "ir/graph/builder.hpp"

namespace ingot::passes {

/// The condition `flag == polarity`.
struct Predicate {
  /// A boolean tensor in which at most one dim is not 1.
  graph::Value* flag;
  bool polarity;

  bool is_by_rows() const { return flag->type().elements() != 1; }
  friend bool operator==(const Predicate&, const Predicate&) = default;
};

/// The axis of a value that corresponds to the rows of a flag, if there is one.
using RowAxis = std::optional<std::int64_t>;

/// When a node is needed and, under a per-row flag, the row axes of its result and operands.
struct Predicated {
  Predicate predicate;
  RowAxis axis;
  std::vector<RowAxis> operand_axes{};
};

std::unordered_map<const graph::Node*, Predicated> find_predicated(graph::Block& block);

}  // namespace ingot::passes
