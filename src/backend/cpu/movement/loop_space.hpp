// The axes over which a map loops, chosen so that its addresses are linear in them.
//
// A reshape makes an address divide an index. Splitting the axis (strip-mining) by the same number removes
// the division. For example, Tile reads `x[j % 100]` for j < 1000, and that is `x[b]` for j = 100 * a + b.
#pragma once

#include "backend/loops/loop_nest.hpp"

namespace ingot::cpu {

class LoopSpace {
 public:
  /// The addresses and conditions of one element, in terms of `point`, which has a symbol for each axis.
  struct Accesses {
    Index point;
    kernel::Trace trace;
  };

  /// Makes a loop for each axis of `shape` whose extent is not 1.
  explicit LoopSpace(const Shape& shape);

  Shape extents() const;
  /// Returns the index in the original shape of a point of this space.
  Index index_of(const Index& point) const;

  /// Splits one axis that an access divides, and returns whether there was one.
  bool split_divided_axis(const Accesses& accesses);
  /// Returns the same axes, by descending stride in `offset`, which is a formula of `point`.
  LoopSpace in_order_of(const Dim& offset, const Index& point) const;
  /// Returns the ascending positions along an axis at which a condition changes, such as the ends of padding.
  std::vector<Dim> boundaries(const Accesses& accesses, std::size_t axis) const;

 private:
  struct Axis {
    Dim extent;
    /// A step along this axis is `step` steps along the original axis `origin`.
    std::size_t origin;
    Dim step;
  };

  bool split_divided_axis(const Dim& dim, const Index& point);

  std::size_t rank_;
  std::vector<Axis> axes_;
};

}  // namespace ingot::cpu
