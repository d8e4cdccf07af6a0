// Blocked transposition, for a map whose operands run along other axes than its result. Each such operand is
// computed into a block in the first-level cache, with vectors along the axes in which it is contiguous, so
// that memory is both read and written in runs of whole cache lines. For y[i, j] = f(x[j, i]) + z[i, j]:
//
//   in parallel, for each block of i and of j
//     for j, vector for i:  block[j, i] = f(x[j, i])
//     for each strip of i
//       transpose the strip with shuffles
//       for i, vector for j:  y[i, j] = strip[i, j] + z[i, j]
//
// The result of a reduction is staged likewise, if it is stored transposed.
#pragma once

#include "backend/cpu/movement/loop_space.hpp"
#include "backend/cpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

class Transposition {
 public:
  /// Returns the cheapest plan, or nothing if no operand gains from one. The result must be contiguous along
  /// the last axis of `space`.
  static std::optional<Transposition> plan(const loops::Group& group, const LoopSpace& space, int width);

  /// The estimated instructions, as `nest_cost` counts them.
  double cost() const { return cost_; }
  loops::Kernel build(const Target& target) const;

 private:
  /// The block's columns are the axes from `first_column` to before `end_column`, and its rows are the axes
  /// from `first_row` on.
  struct Axes {
    std::int64_t first_column;
    std::int64_t end_column;
    std::int64_t first_row;
  };
  /// A value that the elementwise work at the end of the group reads, and where it reads it.
  struct Leaf {
    const graph::Value* value;
    Index index;
  };

  Transposition(const loops::Group& group, LoopSpace space, int width, Axes axes);

  /// Returns the root's index. `others` is a point of the axes that are neither rows nor columns.
  Index index_at(const Index& others, const Dim& row, const Dim& column) const;
  std::vector<Leaf> leaves_at(const Index& index) const;
  kernel::Val produce(loops::Elements& elements, std::size_t leaf, const Index& index, int width) const;
  /// Computes an element of the result. `staged` gives the element of each staged leaf, by its place in
  /// `staged_`.
  loops::Elements::Output consume(loops::Elements& elements, const Index& index,
                                  FunctionRef<kernel::Val(std::size_t)> staged) const;
  void choose_staged_leaves();

  const loops::Group* group_;
  LoopSpace space_;
  int width_;
  Axes axes_;
  Shape others_;
  Shape rows_;
  Shape columns_;
  /// The numbers of the leaves that pass through a block.
  std::vector<std::size_t> staged_;
  double cost_ = 0;
};

}  // namespace ingot::cpu
