// Direct, register-blocked computation of one output line of a pool, or of a convolution whose groups are too
// narrow for a register tile, such as a depthwise one.
//
//   for each block of pixels along the line, and each vector of channels
//     for each tap of the other axes
//       for each pixel and each tap along the line, unrolled:  total[pixel] += input * weight
//
// Neighbouring pixels share their loads and hide each other's latency. Only the pixels at the ends of the
// line test for padding, and those tests fold if the line's length is constant.
//
// For example, a block of 8 pixels under a window of 3 taps loads 10 input vectors for its 24 multiply-adds.
#pragma once

#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/elements.hpp"
#include "ir/ops/contraction/windows.hpp"

namespace ingot::cpu {

/// Whether a `SlidingWindow` can compute this node.
bool fits_sliding_window(const graph::Node& node);

/// Returns the window of a convolution or a pool, and null for any other node.
const ops::Window* window_of(const graph::Node& node);

class SlidingWindow {
 public:
  /// Only the range `channels` is computed.
  SlidingWindow(loops::Elements& elements, const graph::Node& node, const Target& target, LoopRange channels);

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
  LoopRange channels_;
  int lanes_;
  std::int64_t most_pixels_;
};

}  // namespace ingot::cpu
