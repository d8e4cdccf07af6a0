// Which nodes of a block matter only under a flag. A flag is the condition of a `select` that is one boolean,
// or one for each row. A node matters only under it if all that reads the node is that side of such a choice,
// or matters only under the same flag. For a flag of rows, the node must also compute each row from that row
// of its operands.
#pragma once

#include <unordered_map>

#include "ir/graph/builder.hpp"

namespace ingot::passes {

struct Predicate {
  /// At most one of its dims is not 1.
  graph::Value* flag;
  bool side;

  bool is_by_rows() const { return flag->type().elements() != 1; }
  friend bool operator==(const Predicate&, const Predicate&) = default;
};

/// The axis of a value along which the rows of a flag lie, if it has one.
using RowAxis = std::optional<std::int64_t>;

struct Predicated {
  Predicate predicate;
  RowAxis axis;
  std::vector<RowAxis> operand_axes{};
};

std::unordered_map<const graph::Node*, Predicated> find_predicated(graph::Block& block);

}  // namespace ingot::passes
