// Operators that undo a window's sliding, and spread each pixel over a larger image.
//
// A transposed convolution of stride s is s ordinary ones, one for each phase: the output's pixels whose
// positions leave the same remainder by s. Each uses only the taps that fall on its phase, so nothing is
// multiplied by an inserted zero. Where the stride divides the kernel, as in most networks, the phases are
// the output channels of one convolution.
#include <numeric>

#include "import/onnx/operators.hpp"
#include "import/onnx/positions.hpp"
#include "import/onnx/sliding.hpp"
#include "ops/accumulation.hpp"
#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "ops/reductions.hpp"

namespace ingot::onnx {
namespace {

constexpr std::int64_t most_convolutions = 4096;

/// The convolutions of all phases. Weights are [taps..., inputs, groups, phases..., outputs], and results
/// [batch, steps..., groups, phases..., outputs], where a step is one pixel of each phase.
class Phases {
 public:
  Phases(Term x, ops::Window window, Shape steps)
      : x_(x), window_(std::move(window)), steps_(std::move(steps)) {}

  /// Splits the axes from `axis` on. For those before it, `plan` has the ordinary convolution's window.
  Term convolve(Term weights, std::int64_t axis, const ops::Window& plan) {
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
      const Term own = ops::slice(weights, axis, first, ceil_divide(taps - first, period), period);
      phases[first * dilation % stride] =
          convolve_backwards(own, axis, plan, first * dilation / stride, dilation / common);
    }
    // No tap falls on the rest.
    std::ranges::replace_if(
        phases, [](Term phase) { return !phase; },
        ops::broadcast(ops::scalar_like(x_, 0), phases[0].shape()));
    return ops::concat(phases, phase_axis(axis));
  }

 private:
  std::int64_t axes() const { return std::ssize(steps_); }
  std::int64_t phase_axis(std::int64_t axis) const { return axes() + 2 + axis; }

  /// Deals the taps out to the phases in turn.
  Term merge_phases(Term weights, std::int64_t axis) const {
    Shape shape = weights.shape();
    shape.erase(shape.begin() + phase_axis(axis));
    shape[axis] = shape[axis] / window_.strides[axis];
    shape.insert(shape.begin() + axis + 1, window_.strides[axis]);
    return ops::move_axis(ops::reshape(weights, shape), axis + 1, phase_axis(axis));
  }

  /// Tap `t` carries a pixel `delay + t * spacing` steps on, so a step reads the taps from the last to the
  /// first.
  Term convolve_backwards(Term weights, std::int64_t axis, ops::Window plan, std::int64_t delay,
                          std::int64_t spacing) {
    const Dim& taps = weights.dim(axis);
    plan.strides.push_back(1);
    plan.dilations.push_back(spacing);
    plan.before.push_back(delay + (taps - 1) * spacing);
    plan.after.push_back(steps_[axis] - x_.dim(axis + 1) - delay);
    return convolve(ops::slice(weights, axis, taps - 1, taps, -1), axis + 1, plan);
  }

  Term convolve_planned(Term weights, ops::Window plan) {
    if (++convolutions_ > most_convolutions) fail("it has more than {} phases", most_convolutions);
    // Unlike a window's padding, this may crop.
    const auto take = [](Shape& amounts) {
      return joined(joined({0}, std::exchange(amounts, Shape(amounts.size(), 0))), {0});
    };
    const Term padded = ops::pad(x_, take(plan.before), take(plan.after), ops::scalar_like(x_, 0));
    const Shape outputs = part(weights.shape(), axes() + 1, weights.rank());
    const Term merged =
        ops::reshape(weights, joined(part(weights.shape(), 0, axes() + 1), {product(outputs)}));
    return ops::reshape(ops::conv(padded, merged, plan, outputs[0].value()),
                        joined(joined({x_.dim(0)}, steps_), outputs));
  }

  Term x_;
  ops::Window window_;
  Shape steps_;
  std::int64_t convolutions_ = 0;
};

/// From [batch, steps..., groups, phases..., outputs] to an image.
Term interleave(Term phases, std::int64_t axes) {
  Integers order{0};
  Shape image{phases.dim(0)};
  for (const std::int64_t axis : count_from(0, axes)) {
    order = joined(order, {1 + axis, axes + 2 + axis});
    image.push_back(phases.dim(1 + axis) * phases.dim(axes + 2 + axis));
  }
  return ops::reshape(ops::transpose(phases, joined(order, {axes + 1, phases.rank() - 1})),
                      joined(image, {phases.dim(axes + 1) * phases.dim(-1)}));
}

/// The extent that a window spreads `extent` pixels over, before its padding is cut off.
Dim spread(const ops::Window& window, std::size_t axis, const Dim& extent, const Dim& taps) {
  return (extent - 1) * window.strides[axis] + span_of(taps, window.dilations[axis]);
}

/// The result's spatial dims. If the node asks for them, it is the window's `before` that follows from them.
Shape read_output_dims(Node& node, const Shape& extents, const Shape& size, ops::Window& window) {
  const std::size_t axes = extents.size();
  const Integers extra = per_axis(node, "output_padding", axes, 0);
  const std::string_view mode = read_auto_pad(node);
  const Shape given = to_shape(node.integers("output_shape", Integers()));
  if (!given.empty() && given.size() != axes && given.size() != axes + 2)
    fail("output_shape = {} does not fit {} spatial axes", given, axes);
  Shape dims;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const Dim whole = spread(window, axis, extents[axis], size[axis]) + extra[axis];
    if (given.empty() && mode == "NOTSET") {
      dims.push_back(whole - window.before[axis] - window.after[axis]);
      continue;
    }
    const Dim automatic = mode == "VALID" ? whole : extents[axis] * window.strides[axis];
    dims.push_back(given.empty() ? automatic : given[given.size() - axes + axis]);
    const Dim cut = max(whole - dims.back(), 0);
    window.before[axis] = mode == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
  }
  return dims;
}

Term conv_transpose(Node& node) {
  const Term x = channels_last(node[0]);
  const Shape size = read_kernel_size(node, node[1]);
  const std::int64_t axes = std::ssize(size);
  const std::int64_t groups = node.integer("group", 1);
  if (!to_integers(size) || contains(size, 0))
    fail("the kernel's size {} is not constant and positive", size);
  if (groups < 1) fail("group = {} is not positive", groups);
  ops::Window window = read_explicit_window(node, axes);
  const Shape dims = read_output_dims(node, spatial_dims(x), size, window);
  const Shape steps = mapped(count_from(0, axes), [&](std::int64_t axis) {
    return ceil_divide(window.before[axis] + dims[axis], window.strides[axis]);
  });

  const Dim inputs = node[1].dim(0) / groups;
  const Dim outputs = node[1].dim(1);
  const Term grouped = ops::reshape(node[1], joined({groups, inputs, outputs}, size));
  const Term weights =
      ops::reshape(ops::transpose(grouped, joined(count_from(3, 3 + axes), {1, 0, 2})),
                   joined(joined(size, {inputs, groups}), joined(Shape(axes, 1), {outputs})));
  Term y = interleave(Phases(x, window, steps).convolve(weights, 0, {}), axes);
  if (const Term bias = node.optional(2)) y = y + ops::reshape(bias, {y.dim(-1)});
  for (const std::int64_t axis : count_from(0, axes))
    y = ops::slice(y, axis + 1, window.before[axis], dims[axis]);
  return channels_first(y);
}

Term zeros_like(Term x, Shape shape) { return ops::broadcast(ops::scalar_like(x, 0), std::move(shape)); }

Term unpool(Node& node) {
  const Term x = node[0];
  const Shape extents = spatial_dims(channels_last(x));
  const Integers size = read_pool_size(node, extents.size());
  const ops::Window window = read_explicit_window(node, extents.size());
  Shape shape = part(x.shape(), 0, 2);
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    shape.push_back(spread(window, axis, extents[axis], size[axis]) - window.before[axis] -
                    window.after[axis]);
  if (const Term given = node.optional(2)) shape = node.dims(given, dim_range);
  return ops::reshape(ops::scatter(zeros_like(x, {product(shape)}), flattened(node[1]), flattened(x), 0),
                      shape);
}

Term columns_to_image(Node& node) {
  const Term x = node[0];
  const Shape extents = node.dims(node[1], dim_range);
  const Shape size = node.dims(node[2], {1, dim_range.high});
  if (x.rank() != 3 || extents.size() != size.size() || !surely_at_most(1, product(size)))
    fail("blocks of {} from {} do not make an image of {}", size, x.type(), extents);
  const Term taps = tap_positions(node.builder(), extents, size, read_explicit_window(node, size.size()));
  node.builder().require_equal(x.dim(2), taps.dim(1), "the image has another number of blocks");
  const Shape planes{x.dim(0), x.dim(1) / product(size)};
  const Shape row{taps.type().elements()};
  // One more pixel takes what falls on the padding.
  const Term sums = ops::scatter(zeros_like(x, joined(planes, {product(extents) + 1})), along(taps, 2, 3),
                                 ops::reshape(x, joined(planes, row)), 2, &ops::summing);
  return ops::reshape(ops::slice(sums, 2, 0, product(extents)), joined(planes, extents));
}

}  // namespace

Operators transposed_window_operators() {
  return {
      {"Col2Im", 18, columns_to_image},
      {"ConvTranspose", 1, conv_transpose},
      {"MaxUnpool", 9, unpool},
  };
}

}  // namespace ingot::onnx
