// Convolution and pooling. ONNX puts channels first and Ingot last, so each is built between two transposes,
// which a later pass cancels against their neighbours.
#include "ops/windows.hpp"

#include "import/onnx/operators.hpp"
#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"

namespace ingot::onnx {
namespace {

Term channels_last(Term x) {
  if (x.rank() < 3) fail("it takes [batch, channels, spatial...], not {}", x.type());
  return ops::move_axis(x, 1, x.rank() - 1);
}

Term channels_first(Term x) { return ops::move_axis(x, x.rank() - 1, 1); }

Shape spatial_dims(Term x) { return part(x.shape(), 1, x.rank() - 1); }

/// An attribute of `count` integers from `least` up, all `least` by default.
Integers per_axis(Node& node, std::string_view name, std::size_t count, std::int64_t least) {
  Integers values = node.integers(name, Integers(count, least));
  const auto is_valid = [&](std::int64_t value) { return value >= least && value <= dim_range.high; };
  if (values.size() != count || !std::ranges::all_of(values, is_valid))
    fail("{} = {} is not {} dims of at least {}", name, to_string(values), count, least);
  return values;
}

/// How far a window of `taps` reaches.
Dim span_of(const Dim& taps, std::int64_t dilation) { return (taps - 1) * dilation + 1; }

ops::Window read_window(Node& node, const Shape& extents, const Shape& size) {
  const std::size_t axes = extents.size();
  const Shape pads = to_shape(per_axis(node, "pads", 2 * axes, 0));
  ops::Window window{per_axis(node, "strides", axes, 1), per_axis(node, "dilations", axes, 1),
                     part(pads, 0, axes), part(pads, axes, 2 * axes)};
  const std::string_view mode = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  if (mode == "NOTSET" || mode.empty()) return window;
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

Term conv(Node& node) {
  const Term x = channels_last(node[0]);
  if (node[1].rank() != x.rank())
    fail("weights of type {} do not fit the input {}", node[1].type(), node[0].type());
  const Term weights = ops::transpose(node[1], joined(count_from(2, x.rank()), {1, 0}));
  const Shape size = part(weights.shape(), 0, x.rank() - 2);
  if (node.has("kernel_shape")) {
    const Integers declared = per_axis(node, "kernel_shape", size.size(), 1);
    for (std::size_t axis = 0; axis < size.size(); ++axis)
      node.builder().require_equal(size[axis], declared[axis], "kernel_shape disagrees with the weights");
  }
  Term y = ops::conv(x, weights, read_window(node, spatial_dims(x), size), node.integer("group", 1));
  if (const Term bias = node.optional(2)) y = y + ops::reshape(bias, {y.dim(-1)});
  return channels_first(y);
}

struct Pooling {
  Term x;
  Integers size;
  ops::Window window;
  /// The part of the window's `after` that is there only for ceil_mode.
  Shape rounding;
};

Pooling read_pooling(Node& node) {
  const Term x = channels_last(node[0]);
  const Shape extents = spatial_dims(x);
  if (!node.has("kernel_shape")) fail("its attribute kernel_shape is missing");
  const Integers size = per_axis(node, "kernel_shape", extents.size(), 1);
  Pooling pooling{x, size, read_window(node, extents, to_shape(size)), Shape(size.size(), 0)};
  if (!node.flag("ceil_mode")) return pooling;

  auto& [strides, dilations, before, after] = pooling.window;
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    // More padding rounds the number of windows up, but none may start in it.
    const Dim span = span_of(size[axis], dilations[axis]);
    Dim padding = min(after[axis] + strides[axis] - 1, span - 1);
    const Dim unreached = (extents[axis] + before[axis] + padding - span) % strides[axis];
    if (unreached.is_constant()) padding = max(padding - unreached, 0);
    pooling.rounding[axis] = max(padding - after[axis], 0);
    after[axis] = padding;
  }
  return pooling;
}

Term max_pool(Node& node) {
  node.disregard({"storage_order"});  // it is for the second output alone
  const Pooling pooling = read_pooling(node);
  return channels_first(ops::max_pool(pooling.x, pooling.size, pooling.window));
}

/// How many elements each window averages, found by pooling ones.
Term window_counts(const Pooling& pooling, bool counts_padding, DType dtype) {
  graph::Builder& builder = pooling.x.builder();
  ops::Window window = pooling.window;
  Shape counted = spatial_dims(pooling.x);
  for (std::size_t axis = 0; counts_padding && axis < counted.size(); ++axis) {
    counted[axis] += window.before[axis] + window.after[axis] - pooling.rounding[axis];
    window.before[axis] = 0;
    window.after[axis] = pooling.rounding[axis];
  }
  if (!window.is_padded()) return ops::scalar_of(builder, product(to_shape(pooling.size)), dtype);
  const Term ones = ops::broadcast(ops::scalar_of(builder, 1, dtype), joined(joined({1}, counted), {1}));
  return ops::sum_pool(ones, pooling.size, window);
}

Term average_pool(Node& node) {
  const Pooling pooling = read_pooling(node);
  const DType wide = arithmetic_dtype(pooling.x.dtype());
  const Term sums = ops::sum_pool(ops::cast(pooling.x, wide), pooling.size, pooling.window);
  const Term counts = window_counts(pooling, node.flag("count_include_pad"), wide);
  return channels_first(ops::cast(sums / counts, pooling.x.dtype()));
}

}  // namespace

Operators window_operators() {
  return {
      {"AveragePool", 1, average_pool},
      {"Conv", 1, conv},
      {"MaxPool", 1, max_pool},
  };
}

}  // namespace ingot::onnx
