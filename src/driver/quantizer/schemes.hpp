// The named quantization schemes, their validation, and the scale and zero point that an encoding gives an
// interval. No other file knows a scheme by name.
#pragma once

#include "ingot/scheme.hpp"
#include "support/shape.hpp"

namespace ingot::quantization {

const std::vector<std::string>& scheme_names();
std::optional<Scheme> scheme_named(std::string_view name);

/// Whether a scheme's activations are those of `round_blocks`. That adds so little error and work that its
/// layers are otherwise treated as if only their weights were quantized.
bool rounds_by_blocks(const Scheme& scheme);

/// Throws if a field is out of range, and names the field.
void check(const Scheme& scheme);

/// Returns a short name, such as "i4/32" for signed 4-bit integers in groups of 32.
std::string describe(const Encoding& encoding);

/// Returns the narrowest dtype that holds the quantized values.
DType dtype_of(const Encoding& encoding);

/// The range of integers that an encoding uses.
struct QuantRange {
  explicit QuantRange(const Encoding& encoding);

  float lowest;
  float highest;
  /// A symmetric encoding's zero point.
  float middle;
  /// The number of steps over which an interval is spread.
  float steps;
};

/// An interval of real numbers that includes zero.
struct Interval {
  float low = 0;
  float high = 0;

  float magnitude() const { return std::max(-low, high); }
  /// The length that an encoding's steps must span.
  float span(const Encoding& encoding) const { return encoding.symmetric ? 2 * magnitude() : high - low; }
};

/// The parameters of affine quantization: real = (quantized - zero_point) * scale.
struct Grid {
  float scale;
  float zero_point;
};

/// Any scale is at least this, so that it has a finite reciprocal.
inline constexpr float least_scale = 0x1p-100F;

/// Returns the finest grid that covers an interval.
Grid grid_over(Interval interval, const Encoding& encoding);

}  // namespace ingot::quantization
