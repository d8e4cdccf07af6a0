// Convolution and pooling of channels-first feature maps, [batch, channels, spatial...]. Graph IR's operators
// are channels-last, so each is built between two transposes, which the layout pass cancels against their
// neighbours. A *tap* is one position within a window.
#pragma once

#include "frontend/lowerings/basics.hpp"
#include "ir/ops/contraction/windows.hpp"

namespace ingot::lowerings {

Term channels_last(Term x);
Term channels_first(Term x);
/// Returns the spatial dims of a channels-first feature map.
Shape image_extents(Term x);
/// Returns the spatial dims of a channels-last feature map.
Shape spatial_dims(Term x);

/// Returns how many pixels a dilated window covers.
Dim span_of(const Dim& taps, std::int64_t dilation);
/// Returns the extent over which a transposed window spreads `extent` pixels, after its padding is cut off.
Dim spread_of(const ops::Window& window, std::size_t axis, const Dim& extent, const Dim& taps);
/// TensorFlow's SAME padding: pads a window of `size` taps so that there are `ceil(extent / stride)`
/// output pixels along each axis. An odd pixel of padding goes last, unless `pads_odd_first`.
ops::Window with_same_padding(ops::Window window, const Shape& extents, const Shape& size,
                              bool pads_odd_first = false);

/// Returns [taps, outputs]: the position along one padded axis that each tap reads for each output pixel.
Term tap_reach(graph::Builder& builder, const ops::Window& window, std::size_t axis, const Dim& extent,
               const Dim& taps);
/// Returns [taps, outputs] over all axes, as positions in the flattened feature map. A tap in the padding
/// gets the position one past the last pixel.
Term tap_positions(graph::Builder& builder, const Shape& extents, const Shape& size,
                   const ops::Window& window);

/// The weights are [outputs, channels / groups, taps...], and the bias may be null.
Term convolve(Term x, Term weights, Term bias, const ops::Window& window, std::int64_t groups);
/// The weights are [channels, outputs / groups, taps...]. The window's padding is cut from the result, and a
/// negative `after` lengthens it.
Term convolve_transposed(Term x, Term weights, Term bias, const ops::Window& window, std::int64_t groups);

struct Pooling {
  Integers size;
  ops::Window window;
  /// Whether the output size rounds up, so that the last window may overhang the padding.
  bool ceil_mode = false;
};

Term max_pool(Term x, const Pooling& pooling);
Term sum_pool(Term x, const Pooling& pooling);
/// Divides by the number of pixels in each window, among which the padding may count.
Term average_pool(Term x, const Pooling& pooling, bool counts_padding = false);
/// Returns where in the flattened `x` each result of `max_pool` is: at the first such pixel of its window.
Term max_pool_positions(Term x, Term maxima, const Pooling& pooling, bool is_column_major = false);

}  // namespace ingot::lowerings
