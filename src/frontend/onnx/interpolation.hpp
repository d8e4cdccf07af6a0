// Reads an image between its pixels, one axis at a time. Frameworks agree on the filters, and differ in how
// they round the coordinates. So each importer computes its own coordinates, and they all share this.
#pragma once

#include "frontend/onnx/node.hpp"

namespace ingot::onnx {

struct Interpolation {
  /// "nearest" takes whole coordinates, and "cubic" is Keys's convolution. Any other mode is linear.
  std::string_view mode;
  double cubic_slope = 0;
  bool antialiases = false;
  bool excludes_outside = false;
};

/// Reads the attributes mode, cubic_coeff_a, antialias and exclude_outside, as ONNX's Resize has them.
Interpolation read_interpolation(Node& node);

/// Says where the result's pixels lie along one axis of the input.
struct AxisSamples {
  std::int64_t axis;
  /// This f64 vector has a coordinate for each pixel of the result.
  Term coordinates;
  /// This f64 scalar is the factor by which the axis grows. Only antialiasing uses it.
  Term scale;
};

Term interpolate(Node& node, Term x, const Interpolation& method, std::vector<AxisSamples> axes);

/// Translates the shared lowering "Interpolate". Its inputs are the image, the coordinates for each axis in
/// the attribute "axes", and with antialiasing the scale of each. Its other attributes are those of
/// `read_interpolation`.
Term interpolate_at_inputs(Node& node);

/// Converts an interpolated value to the image's dtype. Integers round, and a cubic's overshoot saturates.
Term as_pixel(Term x, DType dtype);

}  // namespace ingot::onnx
