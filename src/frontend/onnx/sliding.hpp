// What the operators that slide a window over an image have in common.
#pragma once

#include "frontend/onnx/node.hpp"
#include "ir/ops/contraction/windows.hpp"

namespace ingot::onnx {

/// From ONNX's [batch, channels, spatial...] to Ingot's [batch, spatial..., channels], and back.
Term channels_last(Term x);
Term channels_first(Term x);
/// Of a tensor with its channels last.
Shape spatial_dims(Term x);

/// How far a window of `taps` reaches.
Dim span_of(const Dim& taps, std::int64_t dilation);

/// An attribute of `count` integers from `least` up, all `least` by default.
Integers per_axis(Node& node, std::string_view name, std::size_t count, std::int64_t least);
/// The window of weights that must fit the first input.
Shape read_kernel_size(Node& node, Term weights);
Integers read_pool_size(Node& node, std::size_t axes);
std::string_view read_auto_pad(Node& node);
/// The attributes strides, dilations and pads.
ops::Window read_explicit_window(Node& node, std::size_t axes);
/// The same, with the padding that auto_pad asks for.
ops::Window read_window(Node& node, const Shape& extents, const Shape& size);

/// [taps, stops]: the position along one padded axis that each tap has at each stop of the window.
Term tap_reach(graph::Builder& builder, const ops::Window& window, std::size_t axis, const Dim& extent,
               const Dim& taps);
/// [taps, stops] over all axes, as positions in the flattened image. Padding is one past its last pixel.
Term tap_positions(graph::Builder& builder, const Shape& extents, const Shape& size,
                   const ops::Window& window);

}  // namespace ingot::onnx
