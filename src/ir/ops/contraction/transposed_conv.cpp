// Polyphase (sub-pixel) decomposition. A transposed convolution of stride s is s ordinary convolutions, one
// for each *phase*: the output pixels whose positions are equal modulo s. Each uses only the taps that fall
// on its phase, so nothing is multiplied by an inserted zero. For example, with stride 2 and 4 taps:
//
//     y[2i]     = x[i] * w[0] + x[i - 1] * w[2]
//     y[2i + 1] = x[i] * w[1] + x[i - 1] * w[3]
//
// If the stride divides the kernel size, as here and in most networks, the phases become the output channels
// of one convolution.
#include "ir/ops/contraction/transposed_conv.hpp"

#include <numeric>
#include <utility>

#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {
namespace {

constexpr std::int64_t most_convolutions = 4096;

/// The convolutions of all phases. Weights are [taps..., inputs, groups, phases..., outputs], and results
/// [batch, steps..., groups, phases..., outputs], where a step is one pixel of each phase.
class Phases {
 public:
  Phases(Term x, Window window, Shape steps) : x_(x), window_(std::move(window)), steps_(std::move(steps)) {}

  /// Splits the spatial axes from `axis` on into phases. `plan` holds the ordinary convolution's window for
  /// the earlier axes.
  Term convolve(Term weights, std::int64_t axis, const Window& plan) {
    if (axis == axes()) return convolve_planned(weights, plan);
    const std::int64_t taps = weights.dim(axis).value();
    const std::int64_t stride = window_.strides[axis];
    const std::int64_t dilation = window_.dilations[axis];
    if (dilation == 1 && taps % stride == 0)
      return convolve_backwards(merge_phases(weights, axis), axis, plan, 0, 1);

    if (stride > most_convolutions)
      fail("strides that do not divide the kernel are limited to {}", most_convolutions);
    const std::int64_t common = std::gcd(stride, dilation);
    const std::int64_t period = stride / common;
    Terms phases(stride);
    for (const std::int64_t first : count_from(0, std::min(period, taps))) {
      const Term own = slice(weights, axis, first, ceil_divide(taps - first, period), period);
      phases[first * dilation % stride] =
          convolve_backwards(own, axis, plan, first * dilation / stride, dilation / common);
    }
    // The remaining phases have no taps, so they are zero.
    std::ranges::replace_if(
        phases, [](Term phase) { return !phase; }, broadcast(scalar_like(x_, 0), phases[0].shape()));
    return concat(phases, phase_axis(axis));
  }

 private:
  std::int64_t axes() const { return std::ssize(steps_); }
  std::int64_t phase_axis(std::int64_t axis) const { return axes() + 2 + axis; }

  /// Distributes the taps round-robin over the phases: tap `t` goes to phase `t % stride`.
  Term merge_phases(Term weights, std::int64_t axis) const {
    Shape shape = weights.shape();
    shape.erase(shape.begin() + phase_axis(axis));
    shape[axis] = shape[axis] / window_.strides[axis];
    shape.insert(shape.begin() + axis + 1, window_.strides[axis]);
    return move_axis(reshape(weights, shape), axis + 1, phase_axis(axis));
  }

  /// Convolves with the taps reversed, because tap `t` moves a pixel forward by `delay + t * spacing` steps.
  Term convolve_backwards(Term weights, std::int64_t axis, Window plan, std::int64_t delay,
                          std::int64_t spacing) {
    const Dim& taps = weights.dim(axis);
    plan.strides.push_back(1);
    plan.dilations.push_back(spacing);
    plan.before.push_back(delay + (taps - 1) * spacing);
    plan.after.push_back(steps_[axis] - x_.dim(axis + 1) - delay);
    return convolve(reversed(weights, axis), axis + 1, plan);
  }

  Term convolve_planned(Term weights, Window plan) {
    if (++convolutions_ > most_convolutions)
      fail("the strides of a transposed convolution split it into more than {} convolutions",
           most_convolutions);
    // The padding is made explicit because it may be negative, which `conv` does not allow.
    const Term padded = plan.with_explicit_padding(x_, scalar_like(x_, 0));
    const Shape outputs = part(weights.shape(), axes() + 1, weights.rank());
    const Term merged = reshape(weights, joined(part(weights.shape(), 0, axes() + 1), {product(outputs)}));
    return reshape(conv(padded, merged, plan, outputs[0].value()),
                   joined(joined({x_.dim(0)}, steps_), outputs));
  }

  Term x_;
  Window window_;
  Shape steps_;
  std::int64_t convolutions_ = 0;
};

/// Interleaves the phases: [batch, steps..., groups, phases..., outputs] becomes a feature map.
Term interleave(Term phases, std::int64_t axes) {
  Integers order{0};
  Shape merged_shape{phases.dim(0)};
  for (const std::int64_t axis : count_from(0, axes)) {
    order = joined(order, {1 + axis, axes + 2 + axis});
    merged_shape.push_back(phases.dim(1 + axis) * phases.dim(axes + 2 + axis));
  }
  return reshape(transpose(phases, joined(order, {axes + 1, phases.rank() - 1})),
                 joined(merged_shape, {phases.dim(axes + 1) * phases.dim(-1)}));
}

/// The fallback: one convolution of the input with zeros inserted between its pixels.
Term without_phases(Term x, Term weights, const Window& window, std::int64_t groups, const Shape& extents) {
  Window plan{Integers(extents.size(), 1), window.dilations};
  for (const std::int64_t axis : count_from(0, std::ssize(extents))) {
    weights = reversed(weights, axis);
    x = zero_stuffed(x, axis + 1, window.strides[axis]);
    const Dim overhang = (weights.dim(axis) - 1) * window.dilations[axis];
    const Dim before = overhang - window.before[axis];
    const Dim after = extents[axis] + window.before[axis] - x.dim(axis + 1);
    const bool may_crop = !surely_at_most(0, before) || !surely_at_most(0, after);
    if (may_crop) x = placed(x, axis + 1, before, extents[axis] + overhang);
    plan.before.push_back(may_crop ? 0 : before);
    plan.after.push_back(may_crop ? 0 : after);
  }
  const Term y = conv(x, weights, plan, groups);
  return reshape(y, joined(joined({x.dim(0)}, extents), {y.dim(-1)}));
}

}  // namespace

Term transposed_conv(Term x, Term weights, const Window& window, std::int64_t groups, const Shape& extents) {
  const std::int64_t axes = std::ssize(extents);
  if (window.strides == Integers(axes, 1) || !to_integers(part(weights.shape(), 0, axes)))
    return without_phases(x, weights, window, groups, extents);
  const Shape steps = mapped(count_from(0, axes), [&](std::int64_t axis) {
    return ceil_divide(window.before[axis] + extents[axis], window.strides[axis]);
  });
  const Shape outputs = joined(joined({groups}, Shape(axes, 1)), {weights.dim(-1) / groups});
  const Term grouped = reshape(weights, joined(part(weights.shape(), 0, axes + 1), outputs));
  Term y = interleave(Phases(x, window, steps).convolve(grouped, 0, {}), axes);
  for (const std::int64_t axis : count_from(0, axes))
    y = slice(y, axis + 1, window.before[axis], extents[axis]);
  return y;
}

}  // namespace ingot::ops
