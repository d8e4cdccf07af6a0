// Reads an image between its pixels: resizing, and sampling at coordinates that are data. Frameworks agree on
// the filters, but differ in how they round a resize's coordinates, so each importer computes its own.
#pragma once

#include "frontend/lowerings/control.hpp"

namespace ingot::lowerings {

/// `nearest` reads one pixel along each axis, `linear` two, and `cubic` four, by Keys's cubic convolution.
enum class Filter : std::uint8_t { nearest, linear, cubic };

struct Interpolation {
  Filter filter;
  /// The parameter `a` of Keys's kernel.
  double cubic_slope = -0.75;
  /// Whether the filter widens as much as an axis shrinks.
  bool antialiases = false;
  /// Whether taps outside the image get no weight. Otherwise they read the nearest edge.
  bool excludes_outside = false;
};

/// Where the result's pixels lie along one axis of the input.
struct AxisSamples {
  std::int64_t axis;
  /// An f64 vector with a coordinate for each pixel of the result. They are whole for `Filter::nearest`.
  Term coordinates;
  /// An f64 scalar: the factor by which the axis grows. Only antialiasing needs it.
  Term scale;
};

/// Resizes `x` along some axes, one at a time.
Term interpolate(FreshSymbols& symbols, Term x, const Interpolation& how, std::vector<AxisSamples> axes);

/// Rounds an f64 to a coarser precision. Each step of a coordinate is taken in f64 and then rounded, so that
/// no target's division or fused multiply-add can change which pixel is read.
Term rounded_to(Term x, DType precision);
/// Converts a whole float to the nearest i64 position among `extent`. NaN becomes 0.
Term nearest_position(Term coordinate, const Dim& extent);
/// Converts an interpolated value to an image's dtype. Integers round, and a cubic's overshoot saturates.
Term as_pixel(Term x, DType dtype);

/// What a sample outside the image reads: zero, the nearest edge, or the mirrored image.
enum class Outside : std::uint8_t { zeros, border, reflection };

struct GridSampling {
  Filter filter;
  Outside outside = Outside::zeros;
  /// Whether the image ends at the centres of its outermost pixels, and not at their outer edges.
  bool aligns_corners = false;
};

/// Samples [batch, spatial..., channels] at `coordinates`, which are [batch, points] for each spatial axis
/// and count pixels. The result is [batch, points, channels].
Term sample_points(Term x, const Terms& coordinates, const GridSampling& how);
/// The sampler of a spatial transformer, for a channels-first image. The grid is [batch, points..., axes].
/// Its coordinates go from -1 to 1, and name the innermost axis first.
Term sample_grid(Term image, Term grid, const GridSampling& how);

}  // namespace ingot::lowerings
