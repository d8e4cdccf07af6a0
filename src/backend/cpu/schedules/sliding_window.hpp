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
// If the channels fill at most half a vector, each vector holds several pixels.
#pragma once

#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/elements.hpp"
#include "ir/ops/contraction/windows.hpp"

namespace ingot::cpu {

/// Whether a `SlidingWindow` can compute this node.
bool fits_sliding_window(const graph::Node& node);

/// Returns the window of a convolution or a pool, and null for any other node.
const ops::Window* window_of(const graph::Node& node);

/// Whether a node is a pool that is quicker in two passes (pool_schedule.cpp).
bool pays_to_separate(const graph::Node& node, const Target& target);

/// Returns the taps along an axis that are not in the padding, for the window of the output at `position`.
LoopRange taps_inside(kernel::Builder& code, const graph::Node& node, std::size_t axis, const Dim& position);

/// Returns how many whole pixels of a node's result fit in a vector, but at least 1.
std::int64_t pixels_per_vector(const graph::Node& node, const Target& target);

/// Emits a vectorized loop over a range of pixels and all their channels, `per_vector` pixels at a time.
void pixel_loop(kernel::Builder& code, const LoopRange& pixels, const Dim& channels, std::int64_t per_vector,
                int lanes, FunctionRef<void(const Dim& pixel, const Dim& channel)> body);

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
  void compute_across_lanes(const Index& line, const LoopRange& pixels, Sink sink);
  void compute(const Index& line, const Dim& first, std::int64_t pixels, bool may_be_padding, Sink sink);
  void compute_block(const std::vector<Index>& outputs, bool may_be_padding, Sink sink);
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
  std::int64_t pixels_per_vector_;
};

}  // namespace ingot::cpu
