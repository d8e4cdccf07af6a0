// Each coordinate gives a few positions and weights. Those are short vectors, computed in f64, so the image
// meets only gathers and products.
#include "frontend/onnx/interpolation.hpp"

#include <cmath>

#include "frontend/onnx/positions.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

/// The positions and the weights are both [taps, pixels].
struct Filter {
  Term positions;
  Term weights;
  /// Whether a tap of weight 0 is no part of the filter, so that a NaN or an infinity under it must not
  /// count.
  bool has_spare_taps;
};

Filter make_filter(Node& node, const Interpolation& method, const AxisSamples& samples, const Dim& extent) {
  const Term coordinate = samples.coordinates;
  const Dim& pixels = coordinate.dim(0);
  const auto real = [&](const Dim& dim) { return dim_like(coordinate, dim); };
  const bool is_cubic = method.mode == "cubic";
  Dim radius = is_cubic ? 2 : 1;
  Term squeeze = real(1);
  if (method.antialiases && pixels != 0) {
    // A filter widens as much as its axis shrinks. An axis that vanishes needs none.
    squeeze = ops::select(ops::less(real(0), real(pixels)), ops::minimum(samples.scale, squeeze), squeeze);
    radius = read_dim(node, nearest_position(ops::ceil(real(radius) / squeeze), dim_range.high));
  }
  const Term tap = along(counting(node.builder(), 2 * radius, DType::f64), 0, 2) - real(radius - 1);
  const Term pixel = ops::floor(coordinate) + tap;
  const Term distance = ops::absolute(pixel - coordinate) * squeeze;
  const Term positions = nearest_position(pixel, extent);
  Term weights = is_cubic ? cubic_weight(distance, method.cubic_slope) : linear_weight(distance);
  if (method.excludes_outside)
    weights = ops::select(ops::equal(ops::cast(positions, DType::f64), pixel), weights, real(0));
  if (method.excludes_outside || method.antialiases)
    weights = weights / ops::reduce(ops::summing, weights, {0});
  // An axis that turns out to keep its length, such as the batch, must not mix a NaN into its neighbours.
  const bool may_keep_length = (pixels - extent).constant().value_or(0) == 0;
  return {positions, weights, method.antialiases || may_keep_length};
}

Term apply_filter(Term x, std::int64_t axis, const Filter& filter) {
  const Term weights = ops::cast(filter.weights, x.dtype());
  const Dim& taps = weights.dim(0);
  const auto weigh = [&](Term pixels, Term weight) {
    const Term zero = ops::scalar_like(x, 0);
    return (filter.has_spare_taps ? ops::select(ops::equal(weight, zero), zero, pixels) : pixels) * weight;
  };
  // A few taps stay elementwise, so that they fuse with their neighbours and keep their layout.
  if (taps.is_constant() && taps.value() <= 4) {
    Term total;
    for (const std::int64_t tap : count_from(0, taps.value())) {
      const Term term = weigh(ops::gather(x, pick(filter.positions, 0, tap), axis),
                              along(pick(weights, 0, tap), axis, x.rank()));
      total = total ? total + term : term;
    }
    return total;
  }
  const Term spaced = ops::reshape(weights, joined(weights.shape(), Shape(x.rank() - axis - 1, 1)));
  return pick(ops::reduce(ops::summing, weigh(ops::gather(x, filter.positions, axis), spaced), {axis}), axis,
              0);
}

DType interpolation_dtype(DType dtype) {
  if (is_float(dtype)) return arithmetic_dtype(dtype);
  return size_of(dtype) < 4 ? DType::f32 : DType::f64;
}

}  // namespace

Interpolation read_interpolation(Node& node) {
  return {node.choice("mode", {"nearest", "linear", "cubic"}), node.real("cubic_coeff_a", -0.75),
          node.flag("antialias"), node.flag("exclude_outside")};
}

Term interpolate(Node& node, Term x, const Interpolation& method, std::vector<AxisSamples> axes) {
  // Lanes must gather along the innermost axis, so that goes first, before the image has grown.
  std::ranges::sort(axes, std::greater(), &AxisSamples::axis);
  const DType dtype = x.dtype();
  for (const AxisSamples& samples : axes) {
    const Dim extent = x.dim(samples.axis);
    x = method.mode == "nearest" ? ops::gather(x, nearest_position(samples.coordinates, extent), samples.axis)
                                 : apply_filter(ops::cast(x, interpolation_dtype(dtype)), samples.axis,
                                                make_filter(node, method, samples, extent));
  }
  return as_pixel(x, dtype);
}

Term interpolate_at_inputs(Node& node) {
  const Interpolation method = read_interpolation(node);
  const Integers axes = node.integers("axes");
  std::vector<AxisSamples> samples;
  samples.reserve(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i)
    samples.push_back({axes[i], node[1 + i], method.antialiases ? node[1 + axes.size() + i] : Term()});
  return interpolate(node, node[0], method, std::move(samples));
}

Term as_pixel(Term x, DType dtype) {
  if (!is_integer(dtype) || x.dtype() == dtype) return ops::cast(x, dtype);
  const bool is_signed = is_signed_integer(dtype);
  const double limit = std::ldexp(1, static_cast<int>(8 * size_of(dtype)) - (is_signed ? 1 : 0));
  const Term raised = ops::maximum(ops::round(x), ops::scalar_like(x, is_signed ? -limit : 0));
  return ops::cast(ops::minimum(raised, ops::scalar_like(x, std::floor(std::nextafter(limit, 0)))), dtype);
}

}  // namespace ingot::onnx
