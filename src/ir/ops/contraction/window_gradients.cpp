// The gradients of convolution and pooling. A convolution's gradients for the input and for the weights are
// both convolutions, so they reuse its schedules. A *stop* is a position of the window: one output pixel.
#include "ir/ops/contraction/transposed_conv.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

std::vector<Dim> spatial(Term image) { return part(image.shape(), 1, image.rank() - 1); }

/// Pads and crops an image so that along each axis it starts `before` early and has these extents.
Term framed(Term x, const Shape& before, const Shape& extents, double fill) {
  Shape after(x.rank(), 0);
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    after[axis + 1] = extents[axis] - before[axis] - x.dim(std::int64_t(axis) + 1);
  return reshape(pad(x, joined(joined({0}, before), {0}), after, scalar_like(x, fill)),
                 joined(joined({x.dim(0)}, extents), {x.dim(-1)}));
}

/// Returns the part of the padded image that the window reads.
Term visited(Term x, const Window& window, const Shape& stops, const Shape& taps, double fill) {
  const Shape extents = mapped(count_from(0, std::ssize(stops)), [&](std::int64_t axis) {
    return max(window.reach(axis, stops[axis] - 1, taps[axis] - 1) + window.before[axis] + 1, 0);
  });
  return framed(x, window.before, extents, fill);
}

/// im2col: returns what each tap reads at each stop, as [batch, stops, taps, stops, taps, ..., channels].
Term patches(Term x, const Window& window, const Shape& stops, const Shape& taps, double fill) {
  graph::Builder& builder = x.builder();
  const auto multiples = [&](const Dim& count, std::int64_t step) {
    return iota(builder, count) * scalar_of(builder, step, DType::i64);
  };
  x = visited(x, window, stops, taps, fill);
  for (std::int64_t axis = std::ssize(stops) - 1; axis >= 0; --axis) {
    if (window.dilations[axis] == 1 && taps[axis] == window.strides[axis]) {
      x = reshape_axis(x, axis + 1, {stops[axis], taps[axis]});
    } else {
      const Term starts = reshape(multiples(stops[axis], window.strides[axis]), {stops[axis], 1});
      x = gather(x, starts + multiples(taps[axis], window.dilations[axis]), axis + 1);
    }
  }
  return x;
}

/// Reshapes an image with one pixel per stop to broadcast over the taps of `patches`.
Term at_stops(Term image) {
  Shape shape{image.dim(0)};
  for (const Dim& stops : spatial(image)) shape = joined(shape, {stops, 1});
  return reshape(image, joined(shape, {image.dim(-1)}));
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
  const Term numbers = reshape(cast(iota(builder, product(taps)), DType::i32), joined(shape, {1}));
  const Term none = scalar_of(builder, product(taps), DType::i32);
  const Term candidates = select(equal(elements, at_stops(maxima)), numbers, none);
  return equal(numbers, reduce(minimizing, candidates, alternate_axes(2, taps.size())));
}

/// Transposes [batch, spatial..., groups × channels] to [channels, spatial..., groups × batch].
Term with_channels_for_batch(Term image, std::int64_t groups) {
  const std::int64_t last = image.rank() - 1;
  // A reshape would cost a division by the batch for each element.
  if (groups == 1) return transpose(image, joined(joined({last}, count_from(1, last)), {0}));
  const Dim channels = image.dim(last) / groups;
  const Term grouped = reshape_axis(image, last, {groups, channels});
  return reshape(transpose(grouped, joined(joined({last + 1}, count_from(1, last + 1)), {0})),
                 joined(joined({channels}, spatial(image)), {groups * image.dim(0)}));
}

/// The weights' gradient: a convolution of the input with the adjoint as the filter. The input's batch and
/// channel axes are swapped, so that the batch is summed over.
Term correlate(const Conv& forward, Term x, Term adjoint, const Shape& weights) {
  const Window& window = forward.window;
  const std::int64_t last = x.rank() - 1;
  const Shape none(last - 1, 0);
  // A window cannot be empty.
  const Shape stops = mapped(spatial(adjoint), [](const Dim& count) { return max(count, 1); });
  const Term image = visited(x, window, stops, part(weights, 0, last - 1), 0);
  const Term filter = move_axis(framed(adjoint, none, stops, 0), 0, last - 1);
  const Term sums = conv(with_channels_for_batch(image, forward.groups), filter,
                         {window.dilations, window.strides, none, none}, forward.groups);
  return move_axis(sums, 0, last - 1);
}

/// The weights' gradient for a depthwise convolution, where `correlate` would use one lane of each vector.
Term correlate_depthwise(const Conv& forward, Term x, Term adjoint, const Shape& taps) {
  const Term products = patches(x, forward.window, spatial(adjoint), taps, 0) * at_stops(adjoint);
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
  const Term shares = &how == &maximizing
                          ? masked(is_first_maximum(elements, result, taps), at_stops(adjoint))
                          : broadcast(at_stops(adjoint), elements.shape());
  return pull_back(operands, shares, read);
}

}  // namespace ingot::ops
