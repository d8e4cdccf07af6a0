#include "frontend/onnx/sliding.hpp"

#include "frontend/onnx/positions.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {

Term channels_last(Term x) {
  if (x.rank() < 3) fail("it takes [batch, channels, spatial...], not {}", x.type());
  return ops::move_axis(x, 1, x.rank() - 1);
}

Term channels_first(Term x) { return ops::move_axis(x, x.rank() - 1, 1); }

Shape spatial_dims(Term x) { return part(x.shape(), 1, x.rank() - 1); }

Integers per_axis(Node& node, std::string_view name, std::size_t count, std::int64_t least) {
  Integers values = node.integers(name, Integers(count, least));
  const auto is_valid = [&](std::int64_t value) { return value >= least && value <= dim_range.high; };
  if (values.size() != count || !std::ranges::all_of(values, is_valid))
    fail("{} = {} is not {} dims of at least {}", name, to_string(values), count, least);
  return values;
}

Dim span_of(const Dim& taps, std::int64_t dilation) { return (taps - 1) * dilation + 1; }

ops::Window read_explicit_window(Node& node, std::size_t axes) {
  const Shape pads = to_shape(per_axis(node, "pads", 2 * axes, 0));
  return {per_axis(node, "strides", axes, 1), per_axis(node, "dilations", axes, 1), part(pads, 0, axes),
          part(pads, axes, 2 * axes)};
}

std::string_view read_auto_pad(Node& node) {
  const std::string_view mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  return mode.empty() ? "NOTSET" : mode;
}

ops::Window read_window(Node& node, const Shape& extents, const Shape& size) {
  const std::size_t axes = extents.size();
  ops::Window window = read_explicit_window(node, axes);
  const std::string_view mode = read_auto_pad(node);
  if (mode == "NOTSET") return window;
  // Converters write pads beside auto_pad at times, and it is auto_pad that counts.
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const Dim last_start = (ceil_divide(extents[axis], window.strides[axis]) - 1) * window.strides[axis];
    const Dim overhang = last_start + span_of(size[axis], window.dilations[axis]) - extents[axis];
    const Dim total = mode == "VALID" ? 0 : max(overhang, 0);
    window.before[axis] = mode == "SAME_LOWER" ? total - total / 2 : total / 2;
    window.after[axis] = total - window.before[axis];
  }
  return window;
}

Shape read_kernel_size(Node& node, Term weights) {
  if (weights.rank() != node[0].rank())
    fail("weights of type {} do not fit the input {}", weights.type(), node[0].type());
  Shape size = part(weights.shape(), 2, weights.rank());
  if (!node.has("kernel_shape")) return size;
  const Integers declared = read_pool_size(node, size.size());
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    node.builder().require_equal(size[axis], declared[axis], "kernel_shape disagrees with the weights");
  return size;
}

Integers read_pool_size(Node& node, std::size_t axes) {
  if (!node.has("kernel_shape")) fail("its attribute kernel_shape is missing");
  return per_axis(node, "kernel_shape", axes, 1);
}

Term tap_reach(graph::Builder& builder, const ops::Window& window, std::size_t axis, const Dim& extent,
               const Dim& taps) {
  const Dim padded = window.before[axis] + extent + window.after[axis];
  const Dim stops = (padded - span_of(taps, window.dilations[axis])) / window.strides[axis] + 1;
  return along(ops::iota(builder, taps), 0, 2) * integer_of(builder, window.dilations[axis]) +
         ops::iota(builder, stops) * integer_of(builder, window.strides[axis]);
}

Term tap_positions(graph::Builder& builder, const Shape& extents, const Shape& size,
                   const ops::Window& window) {
  const std::int64_t axes = std::ssize(extents);
  Term positions = ops::pad(ops::reshape(ops::iota(builder, product(extents)), extents), window.before,
                            window.after, integer_of(builder, product(extents)));
  Integers taps_first(2 * axes);
  Dim stops = 1;
  for (const std::int64_t axis : count_from(0, axes)) {
    const Term reach = tap_reach(builder, window, axis, extents[axis], size[axis]);
    positions = ops::gather(positions, reach, 2 * axis);
    taps_first[axis] = 2 * axis;
    taps_first[axes + axis] = 2 * axis + 1;
    stops *= reach.dim(1);
  }
  return ops::reshape(ops::transpose(positions, taps_first), {product(size), stops});
}

}  // namespace ingot::onnx
