// The gradients of convolution and pooling. A convolution's gradients for the input and for the weights are
// both convolutions, so they reuse its schedules. Each *position* of the window gives one output pixel.
#include "ir/ops/contraction/transposed_conv.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

std::vector<Dim> spatial(Term feature_map) { return part(feature_map.shape(), 1, feature_map.rank() - 1); }

/// Pads and crops a feature map so that along each axis it starts `before` early and has these extents.
Term pad_or_crop(Term x, const Shape& before, const Shape& extents, double fill) {
  Shape after(x.rank(), 0);
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    after[axis + 1] = extents[axis] - before[axis] - x.dim(std::int64_t(axis) + 1);
  return reshape(pad(x, joined(joined({0}, before), {0}), after, scalar_like(x, fill)),
                 joined(joined({x.dim(0)}, extents), {x.dim(-1)}));
}

/// Returns the part of the padded feature map that the window reads.
Term receptive_field(Term x, const Window& window, const Shape& positions, const Shape& taps, double fill) {
  const Shape extents = mapped(count_from(0, std::ssize(positions)), [&](std::int64_t axis) {
    return max(window.reach(axis, positions[axis] - 1, taps[axis] - 1) + window.before[axis] + 1, 0);
  });
  return pad_or_crop(x, window.before, extents, fill);
}

/// im2col: returns what each tap reads at each position, as
/// [batch, positions, taps, positions, taps, ..., channels].
Term patches(Term x, const Window& window, const Shape& positions, const Shape& taps, double fill) {
  graph::Builder& builder = x.builder();
  const auto multiples = [&](const Dim& count, std::int64_t step) {
    return iota(builder, count) * scalar_of(builder, step, DType::i64);
  };
  x = receptive_field(x, window, positions, taps, fill);
  for (std::int64_t axis = std::ssize(positions) - 1; axis >= 0; --axis) {
    if (window.dilations[axis] == 1 && taps[axis] == window.strides[axis]) {
      x = reshape_axis(x, axis + 1, {positions[axis], taps[axis]});
    } else {
      const Term starts = reshape(multiples(positions[axis], window.strides[axis]), {positions[axis], 1});
      x = gather(x, starts + multiples(taps[axis], window.dilations[axis]), axis + 1);
    }
  }
  return x;
}

/// Reshapes a feature map with one pixel per position to broadcast over the taps of `patches`.
Term broadcast_over_taps(Term feature_map) {
  Shape shape{feature_map.dim(0)};
  for (const Dim& positions : spatial(feature_map)) shape = joined(shape, {positions, 1});
  return reshape(feature_map, joined(shape, {feature_map.dim(-1)}));
}

/// Returns `count` axes of `patches`: `first`, `first + 2`, and so on.
Integers alternate_axes(std::int64_t first, std::size_t count) {
  return mapped(count_from(0, std::int64_t(count)), [&](std::int64_t axis) { return first + (2 * axis); });
}

/// Whether each element of the patches is the first of its window to equal the maximum.
Term is_first_maximum(Term elements, Term maxima, const Shape& taps) {
  graph::Builder& builder = elements.builder();
  Shape shape;
  for (const Dim& count : taps) shape = joined(shape, {1, count});
  const Term tap_indices = reshape(cast(iota(builder, product(taps)), DType::i32), joined(shape, {1}));
  const Term none = scalar_of(builder, product(taps), DType::i32);
  const Term candidates = select(equal(elements, broadcast_over_taps(maxima)), tap_indices, none);
  return equal(tap_indices, reduce(minimizing, candidates, alternate_axes(2, taps.size())));
}

/// Transposes [batch, spatial..., groups × channels] to [channels, spatial..., groups × batch].
Term with_channels_for_batch(Term feature_map, std::int64_t groups) {
  const std::int64_t last = feature_map.rank() - 1;
  // A reshape would cost a division by the batch for each element.
  if (groups == 1) return transpose(feature_map, joined(joined({last}, count_from(1, last)), {0}));
  const Dim channels = feature_map.dim(last) / groups;
  const Term grouped = reshape_axis(feature_map, last, {groups, channels});
  return reshape(transpose(grouped, joined(joined({last + 1}, count_from(1, last + 1)), {0})),
                 joined(joined({channels}, spatial(feature_map)), {groups * feature_map.dim(0)}));
}

/// The weights' gradient: a convolution of the input with the adjoint as the filter. The input's batch and
/// channel axes are swapped, so that the batch is summed over.
Term correlate(const Conv& forward, Term x, Term adjoint, const Shape& weights) {
  const Window& window = forward.window;
  const std::int64_t last = x.rank() - 1;
  const Shape none(last - 1, 0);
  // A window cannot be empty.
  const Shape positions = mapped(spatial(adjoint), [](const Dim& count) { return max(count, 1); });
  const Term feature_map = receptive_field(x, window, positions, part(weights, 0, last - 1), 0);
  const Term filter = move_axis(pad_or_crop(adjoint, none, positions, 0), 0, last - 1);
  const Term sums = conv(with_channels_for_batch(feature_map, forward.groups), filter,
                         {window.dilations, window.strides, none, none}, forward.groups);
  return move_axis(sums, 0, last - 1);
}

/// The weights' gradient for a depthwise convolution, where `correlate` would use one lane of each vector.
Term correlate_depthwise(const Conv& forward, Term x, Term adjoint, const Shape& taps) {
  const Term products = patches(x, forward.window, spatial(adjoint), taps, 0) * broadcast_over_taps(adjoint);
  return reduce(summing, products, joined({0}, alternate_axes(1, taps.size())));
}

}  // namespace

Terms Conv::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  if (widens) return widening_gradient(operands, adjoint);
  const Term x = operands[0];
  const Term weights = operands[1];
  const std::int64_t axes = weights.rank() - 2;
  const Shape taps = part(weights.shape(), 0, axes);
  const Dim outputs = weights.dim(-1) / groups;
  const Term grouped = reshape_axis(weights, axes + 1, {groups, outputs});
  const Term backward = reshape(transpose(grouped, joined(count_from(0, axes), {axes + 2, axes + 1, axes})),
                                joined(taps, {outputs, groups * weights.dim(-2)}));
  const Term to_input = transposed_conv(adjoint, backward, window, groups, spatial(x));
  const Term to_weights = is_depthwise(weights.shape()) ? correlate_depthwise(*this, x, adjoint, taps)
                                                        : correlate(*this, x, adjoint, weights.shape());
  return {reshape(to_input, x.shape()), reshape(to_weights, weights.shape())};
}

Terms Pool::gradient(const Terms& operands, Term result, Term adjoint) const {
  const Shape taps = to_shape(size);
  const auto read = [&](const Terms& x) {
    return patches(x[0], window, spatial(result), taps, -std::numeric_limits<double>::infinity());
  };
  const Term elements = read(operands);
  const Term patch_gradients =
      &how == &maximizing ? masked(is_first_maximum(elements, result, taps), broadcast_over_taps(adjoint))
                          : broadcast(broadcast_over_taps(adjoint), elements.shape());
  return pull_back(operands, patch_gradients, read);
}

}  // namespace ingot::ops
