// Convolution and pooling. ONNX puts channels first and Ingot last, so each is built between two transposes,
// which a later pass cancels against their neighbours.
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/operators/convolution.hpp"
#include "frontend/onnx/positions.hpp"
#include "frontend/onnx/sliding.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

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
  const Integers size = read_pool_size(node, extents.size());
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

/// Where in the flattened input each maximum is: at the first of its window's elements that equals it.
Term maximum_positions(Term x, Term maxima, const Pooling& pooling, bool is_column_major) {
  graph::Builder& builder = x.builder();
  const Shape extents = spatial_dims(pooling.x);
  const Dim planes = x.dim(0) * x.dim(1);
  const Dim pixels = product(extents);
  const Term taps = tap_positions(builder, extents, to_shape(pooling.size), pooling.window);
  const Term last = integer_of(builder, pixels - 1);
  const Term values = ops::gather(ops::reshape(x, {planes, pixels}), ops::minimum(taps, last), 1);
  const Term is_best = ops::bit_or(ops::equal(values, ops::reshape(maxima, {planes, 1, taps.dim(1)})),
                                   ops::bit_not(ops::equal(values, values)));
  Term position = ops::minimum(ops::reduce(ops::minimizing, ops::select(is_best, taps, last), {1}), last);
  if (is_column_major) {
    Integers backwards = count_from(0, std::ssize(extents));
    std::ranges::reverse(backwards);
    const Term numbers = ops::reshape(ops::iota(builder, pixels), permuted(extents, backwards));
    position = ops::gather(ops::reshape(ops::transpose(numbers, backwards), {pixels}), position, 0);
  }
  const Term plane_start = along(ops::iota(builder, planes), 0, 3) * integer_of(builder, pixels);
  return ops::reshape(plane_start + position, maxima.shape());
}

Terms max_pool(Node& node) {
  const bool is_column_major = node.flag("storage_order");
  const Pooling pooling = read_pooling(node);
  const Term maxima = channels_first(ops::max_pool(pooling.x, pooling.size, pooling.window));
  if (!node.wants_output(1)) return {maxima};
  return {maxima, maximum_positions(node[0], maxima, pooling, is_column_major)};
}

/// The p-norm of the elements that `sum` adds up.
Term norm(Node& node, Term x, FunctionRef<Term(Term)> sum) {
  const double p = node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  const Term wide = widened(x);
  const Term total = sum(ops::power(ops::absolute(wide), ops::scalar_like(wide, p)));
  return ops::cast(p == 2 ? ops::sqrt(total) : ops::power(total, ops::scalar_like(wide, 1 / p)), x.dtype());
}

Term norm_pool(Node& node) {
  const Pooling pooling = read_pooling(node);
  return channels_first(
      norm(node, pooling.x, [&](Term x) { return ops::sum_pool(x, pooling.size, pooling.window); }));
}

Term global_norm_pool(Node& node) {
  const auto sum = [](Term x) { return ops::reduce(ops::summing, x, count_from(1, x.rank() - 1)); };
  return channels_first(norm(node, channels_last(node[0]), sum));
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

Term convolve(Node& node, Term input, Term kernel, Term bias) {
  const Term x = channels_last(input);
  const Shape size = read_kernel_size(node, kernel);
  const Term weights = ops::transpose(kernel, joined(count_from(2, x.rank()), {1, 0}));
  Term y = ops::conv(x, weights, read_window(node, spatial_dims(x), size), node.integer("group", 1));
  if (bias) y = y + ops::reshape(bias, {y.dim(-1)});
  return channels_first(y);
}

Operators window_operators() {
  return {
      {"AveragePool", 1, average_pool},
      {"Conv", 1, [](Node& node) { return convolve(node, node[0], node[1], node.optional(2)); }},
      {"GlobalLpPool", 1, global_norm_pool},
      {"LpPool", 1, norm_pool},
      {"MaxPool", 1, max_pool},
  };
}

}  // namespace ingot::onnx
