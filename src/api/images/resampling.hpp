// Resizes pictures with a separable triangle filter, as Pillow's BILINEAR does.
#pragma once

#include <vector>

#include "api/images/decoder.hpp"

namespace ingot::api {

/// Maps an interval of one axis of an image onto `pixels` pixels.
/// Pixel i covers [i, i + 1).
struct AxisMapping {
  double begin;
  double end;
  std::int64_t pixels;
};

/// Resamples a picture bilinearly, with antialiasing, and converts it to 1 (grey), 3 (RGB) or 4 (RGBA)
/// channels. The result is [rows, columns, channels], with intensities from 0 to 1.
std::vector<double> resample(const Picture& picture, const AxisMapping& rows, const AxisMapping& columns,
                             std::int64_t channels);

}  // namespace ingot::api
