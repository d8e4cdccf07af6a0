// A pool, or a convolution in groups too narrow for a register tile, one line of the result at a time. It
// goes along the line a few pixels at a time, with a vector of channels for each, so that neighbours share
// their loads and hide each other's latency. Only the pixels at the ends of the line test for padding, and
// where the line's length is known, not even they.
#pragma once

#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/elements.hpp"
#include "ir/ops/contraction/windows.hpp"

namespace ingot::cpu {

/// Whether a `SlidingWindow` can compute this node.
bool slides(const graph::Node& node);

/// Null unless the node is a convolution or a pool.
const ops::Window* window_of(const graph::Node& node);

class SlidingWindow {
 public:
  /// Takes the element at an index of the result, which is pinned.
  using Sink = FunctionRef<void(const Index&)>;

  /// It computes only these `channels`.
  SlidingWindow(loops::Elements& elements, const graph::Node& node, const Target& target, Stretch channels);

  /// `line` is an index without its last spatial axis and its channel.
  void compute_line(const Index& line, Sink sink);

 private:
  using TapVisitor = FunctionRef<void(const Index& taps, const Index& inputs)>;

  const Dim& input_extent(std::size_t axis) const { return types_[0].shape[axis + 1]; }
  std::vector<Dim> is_inside(std::size_t axis, const Dim& position, const Dim& tap) const;
  void compute_end(const Index& line, const Dim& begin, const Dim& end, std::int64_t pixels, Sink sink);
  void compute(const Index& line, const Dim& first, std::int64_t pixels, bool may_be_padding, Sink sink);
  void for_each_outer_tap(const Index& line, const Index& taps, TapVisitor body);

  loops::Elements& elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  ops::Types types_;
  const ops::Window& window_;
  const Shape& shape_;
  /// The last spatial axis, along which lines run.
  std::size_t axis_;
  Shape domain_;
  Stretch channels_;
  int lanes_;
  std::int64_t most_pixels_;
};

}  // namespace ingot::cpu
