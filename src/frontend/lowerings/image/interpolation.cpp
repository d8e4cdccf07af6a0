// A resize is separable. Along each axis, the coordinates give short vectors of positions and weights, so the
// image itself meets only gathers and products.
#include "frontend/lowerings/image/interpolation.hpp"

#include <cmath>

#include "frontend/lowerings/image/windows.hpp"

namespace ingot::lowerings {
namespace {

/// The two filter kernels return the weight of a pixel at a non-negative distance from the sample.
Term linear_weight(Term distance) { return ops::relu(ops::scalar_like(distance, 1) - distance); }

Term cubic_weight(Term distance, double slope) {
  const Term near = (distance * (slope + 2) + -(slope + 3)) * distance * distance + 1;
  const Term far = (((distance + -5) * distance + 8) * distance + -4) * slope;
  const auto is_beyond = [&](double limit) {
    return ops::less_equal(ops::scalar_like(distance, limit), distance);
  };
  return ops::select(is_beyond(2), ops::scalar_like(distance, 0), ops::select(is_beyond(1), far, near));
}

/// The pixels that each result reads along one axis, and their weights. Both are [taps, results].
struct Taps {
  Term positions;
  Term weights;
  /// Whether a tap of weight 0 lies outside the filter, so that a NaN under it must not count.
  bool has_spare_taps;
};

Taps make_taps(FreshSymbols& symbols, const Interpolation& method, const AxisSamples& samples,
               const Dim& extent) {
  const Term coordinate = samples.coordinates;
  const Dim& pixels = coordinate.dim(0);
  const auto real = [&](const Dim& dim) { return dim_like(coordinate, dim); };
  const bool is_cubic = method.filter == Filter::cubic;
  Dim radius = is_cubic ? 2 : 1;
  Term filter_scale = real(1);
  if (method.antialiases && pixels != 0) {
    // A filter widens as much as its axis shrinks. An axis that vanishes needs none.
    filter_scale = ops::select(ops::less(real(0), real(pixels)), ops::minimum(samples.scale, filter_scale),
                               filter_scale);
    radius = read_dim(symbols, nearest_position(ops::ceil(real(radius) / filter_scale), dim_range.high));
  }
  const Term tap = as_axis(counting(coordinate.builder(), 2 * radius, DType::f64), 0, 2) - real(radius - 1);
  const Term pixel = ops::floor(coordinate) + tap;
  const Term distance = ops::absolute(pixel - coordinate) * filter_scale;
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

Term apply_taps(Term x, std::int64_t axis, const Taps& filter) {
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
                              as_axis(pick(weights, 0, tap), axis, x.rank()));
      total = total ? total + term : term;
    }
    return total;
  }
  const Term broadcast_weights =
      ops::reshape(weights, joined(weights.shape(), Shape(x.rank() - axis - 1, 1)));
  return pick(
      ops::reduce(ops::summing, weigh(ops::gather(x, filter.positions, axis), broadcast_weights), {axis}),
      axis, 0);
}

DType interpolation_dtype(DType dtype) {
  if (is_float(dtype)) return arithmetic_dtype(dtype);
  return size_of(dtype) < 4 ? DType::f32 : DType::f64;
}

Term reflect(Term pixel, const Dim& extent, bool aligns_corners) {
  const Term period = dim_like(pixel, max(aligns_corners ? 2 * extent - 2 : 2 * extent, 1));
  const Term phase = pixel - ops::floor(pixel / period) * period;
  return ops::minimum(phase, period - phase + (aligns_corners ? 0 : -1));
}

}  // namespace

Term interpolate(FreshSymbols& symbols, Term x, const Interpolation& how, std::vector<AxisSamples> axes) {
  // Resizing the innermost axis takes slow vector gathers, so it goes where the image is smallest: after the
  // axes that shrink, and before those that grow.
  std::ranges::sort(axes, {}, [&](const AxisSamples& samples) {
    const bool shrinks = estimate(samples.coordinates.dim(0)) < estimate(x.dim(samples.axis));
    return std::pair(!shrinks, shrinks ? samples.axis : -samples.axis);
  });
  const DType dtype = x.dtype();
  for (const AxisSamples& samples : axes) {
    const Dim extent = x.dim(samples.axis);
    x = how.filter == Filter::nearest
            ? ops::gather(x, nearest_position(samples.coordinates, extent), samples.axis)
            : apply_taps(ops::cast(x, interpolation_dtype(dtype)), samples.axis,
                         make_taps(symbols, how, samples, extent));
  }
  return as_pixel(x, dtype);
}

Term rounded_to(Term x, DType precision) { return ops::cast(ops::cast(x, precision), DType::f64); }

Term nearest_position(Term coordinate, const Dim& extent) {
  const Term zero = ops::scalar_like(coordinate, 0);
  const Term positive = ops::select(ops::less(zero, coordinate), coordinate, zero);
  const Term position = ops::cast(ops::minimum(positive, dim_like(coordinate, dim_range.high)), DType::i64);
  return ops::minimum(position, dim_like(position, extent - 1));
}

Term as_pixel(Term x, DType dtype) {
  if (!is_integer(dtype) || x.dtype() == dtype) return ops::cast(x, dtype);
  // The greatest 64-bit integers round up as doubles, so this takes the last whole double below the limit.
  const double highest = std::floor(std::nextafter(highest_value(dtype) + 1, 0));
  return ops::cast(clamp(ops::round(x), lowest_value(dtype), highest), dtype);
}

Term sample_points(Term x, const Terms& coordinates, const GridSampling& how) {
  const std::int64_t taps = how.filter == Filter::cubic ? 4 : how.filter == Filter::linear ? 2 : 1;
  graph::Builder& builder = x.builder();
  const Shape extents = spatial_dims(x);
  const std::int64_t axes = std::ssize(extents);
  const Shape points = coordinates[0].shape();
  // `position`, `weight` and `is_inside` broadcast to [batch, taps..., points].
  // `position` indexes the pixels of the whole batch, flattened.
  Term position = as_axis(ops::iota(builder, x.dim(0)), 0, axes + 2);
  Term weight = ops::scalar_like(x, 1);
  Term is_inside = ops::scalar_of(builder, 1, DType::boolean);
  for (const std::int64_t axis : count_from(0, axes)) {
    const Term coordinate =
        ops::reshape(coordinates[axis], joined(joined({points[0]}, Shape(axes, 1)), {points[1]}));
    Term pixel = ops::round(coordinate);
    if (taps > 1) {
      const Term tap = as_axis(counting(builder, taps, coordinate.dtype()), axis + 1, axes + 2);
      pixel = ops::floor(coordinate) + tap - dim_like(tap, taps / 2 - 1);
      const Term distance = ops::absolute(pixel - coordinate);
      weight =
          weight * ops::cast(taps == 2 ? linear_weight(distance) : cubic_weight(distance, -0.75), x.dtype());
    }
    if (how.outside == Outside::reflection) pixel = reflect(pixel, extents[axis], how.aligns_corners);
    const Term nearest = nearest_position(pixel, extents[axis]);
    position = position * dim_like(position, extents[axis]) + nearest;
    if (how.outside == Outside::zeros)
      is_inside = ops::bit_and(is_inside, ops::equal(ops::cast(nearest, pixel.dtype()), pixel));
  }
  const Term values = ops::gather(ops::reshape(x, {x.dim(0) * product(extents), x.dim(-1)}), position, 0);
  const Term terms = keep(unsqueeze(is_inside, -1), values * unsqueeze(weight, -1), 0);
  return ops::reshape(ops::reduce(ops::summing, terms, count_from(1, axes + 1)), joined(points, {x.dim(-1)}));
}

Term sample_grid(Term image, Term grid, const GridSampling& how) {
  if (grid.rank() != image.rank())
    fail("a grid of type {} does not fit the input {}", grid.type(), image.type());
  const Term x = channels_last(image);
  const Shape extents = spatial_dims(x);
  const std::int64_t axes = std::ssize(extents);
  const Term points = ops::reshape(ops::widened(grid), {x.dim(0), product(spatial_dims(grid)), axes});
  const Terms coordinates = mapped(count_from(0, axes), [&](std::int64_t axis) {
    const Term fraction = (pick(points, 2, axes - 1 - axis) + 1) * 0.5;
    return how.aligns_corners ? fraction * dim_like(points, extents[axis] - 1)
                              : fraction * dim_like(points, extents[axis]) + -0.5;
  });
  const DType wide =
      is_float(x.dtype()) || how.filter == Filter::nearest ? arithmetic_dtype(x.dtype()) : DType::f64;
  const Term y = ops::cast(sample_points(ops::cast(x, wide), coordinates, how), x.dtype());
  return channels_first(ops::reshape(y, joined(part(grid.shape(), 0, axes + 1), {x.dim(-1)})));
}

}  // namespace ingot::lowerings
