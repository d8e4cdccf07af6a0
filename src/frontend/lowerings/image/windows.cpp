#include "frontend/lowerings/image/windows.hpp"

#include "ir/ops/contraction/transposed_conv.hpp"

namespace ingot::lowerings {
namespace {

void expect_feature_map(Term x) {
  if (x.rank() < 3) fail("it takes [batch, channels, spatial...], not {}", x.type());
}

/// Returns a pool's window, with any further padding that `ceil_mode` needs.
ops::Window window_of(const Pooling& pooling, const Shape& extents) {
  ops::Window window = pooling.window;
  auto& [strides, dilations, before, after] = window;
  for (std::size_t axis = 0; pooling.ceil_mode && axis < extents.size(); ++axis) {
    // Extra padding at the end rounds the output size up. It is limited so that no window starts in the
    // padding.
    const Dim span = span_of(pooling.size.at(axis), dilations.at(axis));
    after.at(axis) = min(after.at(axis) + strides.at(axis) - 1, span - 1);
    const Dim unused_padding = (extents[axis] + before.at(axis) + after[axis] - span) % max(strides[axis], 1);
    if (unused_padding.is_constant()) after[axis] = max(after[axis] - unused_padding, 0);
  }
  return window;
}

/// Returns how many pixels each window averages, by pooling ones.
Term window_counts(Term x, const Pooling& pooling, bool counts_padding) {
  Shape counted = spatial_dims(x);
  ops::Window window = window_of(pooling, counted);
  for (std::size_t axis = 0; counts_padding && axis < counted.size(); ++axis) {
    // The padding that `ceil_mode` adds never counts.
    const Dim overhang = max(window.after[axis] - pooling.window.after[axis], 0);
    counted[axis] += window.before[axis] + window.after[axis] - overhang;
    window.before[axis] = 0;
    window.after[axis] = overhang;
  }
  if (!window.is_padded()) return dim_like(x, product(to_shape(pooling.size)));
  return ops::sum_pool(ops::broadcast(dim_like(x, 1), joined(joined({1}, counted), {1})), pooling.size,
                       window);
}

Term with_bias(Term y, Term bias) { return bias ? y + ops::reshape(bias, {y.dim(-1)}) : y; }

}  // namespace

Term channels_last(Term x) {
  expect_feature_map(x);
  return ops::move_axis(x, 1, x.rank() - 1);
}

Term channels_first(Term x) { return ops::move_axis(x, x.rank() - 1, 1); }

Shape image_extents(Term x) {
  expect_feature_map(x);
  return part(x.shape(), 2, x.rank());
}

Shape spatial_dims(Term x) { return part(x.shape(), 1, x.rank() - 1); }

Dim span_of(const Dim& taps, std::int64_t dilation) { return (taps - 1) * dilation + 1; }

Dim spread_of(const ops::Window& window, std::size_t axis, const Dim& extent, const Dim& taps) {
  const Dim padding = window.before.at(axis) + window.after.at(axis);
  return (extent - 1) * window.strides.at(axis) + span_of(taps, window.dilations.at(axis)) - padding;
}

ops::Window with_same_padding(ops::Window window, const Shape& extents, const Shape& size,
                              bool pads_odd_first) {
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const Dim last_start = (ceil_divide(extents[axis], window.strides[axis]) - 1) * window.strides[axis];
    const Dim total = max(last_start + span_of(size[axis], window.dilations[axis]) - extents[axis], 0);
    window.before[axis] = pads_odd_first ? total - total / 2 : total / 2;
    window.after[axis] = total - window.before[axis];
  }
  return window;
}

Term tap_reach(graph::Builder& builder, const ops::Window& window, std::size_t axis, const Dim& extent,
               const Dim& taps) {
  const Dim padded = window.before[axis] + extent + window.after[axis];
  const Dim outputs = (padded - span_of(taps, window.dilations[axis])) / window.strides[axis] + 1;
  return as_axis(ops::iota(builder, taps), 0, 2) * integer_of(builder, window.dilations[axis]) +
         ops::iota(builder, outputs) * integer_of(builder, window.strides[axis]);
}

Term tap_positions(graph::Builder& builder, const Shape& extents, const Shape& size,
                   const ops::Window& window) {
  const std::int64_t axes = std::ssize(extents);
  Term positions = ops::pad(ops::reshape(ops::iota(builder, product(extents)), extents), window.before,
                            window.after, integer_of(builder, product(extents)));
  Integers taps_first(2 * axes);
  Dim outputs = 1;
  for (const std::int64_t axis : count_from(0, axes)) {
    const Term reach = tap_reach(builder, window, axis, extents[axis], size[axis]);
    positions = ops::gather(positions, reach, 2 * axis);
    taps_first[axis] = 2 * axis;
    taps_first[axes + axis] = 2 * axis + 1;
    outputs *= reach.dim(1);
  }
  return ops::reshape(ops::transpose(positions, taps_first), {product(size), outputs});
}

Term convolve(Term x, Term weights, Term bias, const ops::Window& window, std::int64_t groups) {
  const Term feature_map = channels_last(x);
  const Term filter = ops::transpose(weights, joined(count_from(2, x.rank()), {1, 0}));
  return channels_first(with_bias(ops::conv(feature_map, filter, window, groups), bias));
}

Term convolve_transposed(Term x, Term weights, Term bias, const ops::Window& window, std::int64_t groups) {
  const Term feature_map = channels_last(x);
  const Shape size = image_extents(of_rank(weights, x.rank()));
  if (!to_integers(size) || contains(size, 0))
    fail("the kernel's size {} is not constant and positive", size);
  if (groups < 1) fail("the number of groups, {}, is not positive", groups);
  const Shape extents = mapped(count_from(0, std::ssize(size)), [&](std::int64_t axis) {
    return spread_of(window, axis, x.dim(axis + 2), size[axis]);
  });
  const Dim inputs = weights.dim(0) / groups;
  const Term grouped = ops::reshape(weights, joined({groups, inputs, weights.dim(1)}, size));
  const Term filter = ops::reshape(ops::transpose(grouped, joined(count_from(3, grouped.rank()), {1, 0, 2})),
                                   joined(size, {inputs, groups * weights.dim(1)}));
  return channels_first(with_bias(ops::transposed_conv(feature_map, filter, window, groups, extents), bias));
}

Term max_pool(Term x, const Pooling& pooling) {
  return channels_first(ops::max_pool(channels_last(x), pooling.size, window_of(pooling, image_extents(x))));
}

Term sum_pool(Term x, const Pooling& pooling) {
  return channels_first(ops::sum_pool(channels_last(x), pooling.size, window_of(pooling, image_extents(x))));
}

Term average_pool(Term x, const Pooling& pooling, bool counts_padding) {
  const Term feature_map = ops::widened(channels_last(x));
  const Term sums = ops::sum_pool(feature_map, pooling.size, window_of(pooling, image_extents(x)));
  return channels_first(ops::cast(sums / window_counts(feature_map, pooling, counts_padding), x.dtype()));
}

Term max_pool_positions(Term x, Term maxima, const Pooling& pooling, bool is_column_major) {
  graph::Builder& builder = x.builder();
  const Shape extents = image_extents(x);
  const Dim planes = x.dim(0) * x.dim(1);
  const Dim pixels = product(extents);
  const Term taps = tap_positions(builder, extents, to_shape(pooling.size), window_of(pooling, extents));
  const Term last = integer_of(builder, pixels - 1);
  const Term values = ops::gather(ops::reshape(x, {planes, pixels}), ops::minimum(taps, last), 1);
  const Term is_best =
      ops::bit_or(ops::equal(values, ops::reshape(maxima, {planes, 1, taps.dim(1)})), is_nan(values));
  Term position = ops::minimum(ops::reduce(ops::minimizing, ops::select(is_best, taps, last), {1}), last);
  if (is_column_major) {
    Integers backwards = count_from(0, std::ssize(extents));
    std::ranges::reverse(backwards);
    const Term column_major_indices = ops::reshape(ops::iota(builder, pixels), permuted(extents, backwards));
    position =
        ops::gather(ops::reshape(ops::transpose(column_major_indices, backwards), {pixels}), position, 0);
  }
  const Term plane_start = as_axis(ops::iota(builder, planes), 0, 3) * integer_of(builder, pixels);
  return ops::reshape(plane_start + position, maxima.shape());
}

}  // namespace ingot::lowerings
