// What a scheme's fields mean. No other file knows a scheme by name.
#pragma once

#include "ingot/scheme.hpp"
#include "support/shape.hpp"

namespace ingot::quantization {

const std::vector<std::string>& scheme_names();
std::optional<Scheme> scheme_named(std::string_view name);

/// Throws, naming the field that is out of range.
void check(const Scheme& scheme);

/// Such as "i4/32", for signed codes of four bits in groups of 32.
std::string describe(const Encoding& encoding);

/// The narrowest that holds the codes.
DType dtype_of(const Encoding& encoding);

/// The codes that an encoding has.
struct Codes {
  explicit Codes(const Encoding& encoding);

  float lowest;
  float highest;
  /// A symmetric encoding's zero point.
  float middle;
  /// The steps that a range is spread over.
  float steps;
};

/// Some reals, and zero.
struct Interval {
  float low = 0;
  float high = 0;

  float magnitude() const { return std::max(-low, high); }
  /// The length that an encoding's steps must span.
  float span(const Encoding& encoding) const { return encoding.symmetric ? 2 * magnitude() : high - low; }
};

/// The reals that codes stand for.
struct Grid {
  float scale;
  float zero_point;
};

/// Any scale is at least this, so that it has a finite reciprocal.
inline constexpr float least_scale = 0x1p-100F;

/// The finest grid that covers an interval.
Grid grid_over(Interval interval, const Encoding& encoding);

}  // namespace ingot::quantization
