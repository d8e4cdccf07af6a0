// The *form* of a fused group: all that a schedule can see of it, up to the names of its symbols and the
// values of its *literals*, which are the starts of slices and the f32 scalars of elementwise operators.
//
// The steps of an unrolled loop have one form. These two groups have the literals [0, 0.5] and [8, 0.25]:
//
//   x[0:8] * 0.5        x[8:16] * 0.25
#pragma once

#include "ir/graph/ir.hpp"
#include "ir/ops/families.hpp"

namespace ingot::loops {

struct GroupForm {
  explicit GroupForm(const graph::Block& body);

  /// Returns the text of the layouts of the group's arguments and result, and adds their symbols.
  std::string describe(const std::vector<ops::StridedView>& layouts);

  /// Two groups have the same form exactly if this is equal. It refers to symbols by their positions.
  std::string text;
  /// In order of first mention.
  std::vector<Dim> symbols;
  /// In the order of the nodes. A scalar is given as its bits.
  Integers literals;
};

/// Returns a copy of a group's body in which some literals are replaced by formulas. Each node keeps its
/// distance from the end of the block.
std::unique_ptr<graph::Block> with_literals(const graph::Block& body, std::span<const Dim> literals);

}  // namespace ingot::loops
