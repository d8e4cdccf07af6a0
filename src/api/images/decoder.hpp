// Decodes image files into arrays of samples, with libvips.
#pragma once

#include <filesystem>
#include <optional>

#include "support/tensor.hpp"

namespace ingot::api {

/// An upright image, with the samples that its file holds. Indexed colours have been expanded.
struct Picture {
  /// Each value is the number of bands that the colours take.
  enum class Colours : std::uint8_t { grey = 1, rgb = 3, cmyk = 4 };

  /// A strided view of the shape [height, width, bands]. A band is a channel, and one after the colours is
  /// alpha.
  Tensor samples;
  Colours colours;
  /// The sample that stands for full intensity, such as 255, or 1023 in a 10-bit PGM file.
  double full_scale;
  /// The number of pages or frames that `decode_image` can read from the file.
  int pages;
};

/// Decodes a file's main image, and applies its EXIF orientation. A caller that wants every page or frame
/// gives each `page` in turn, and then a file whose further frames libvips cannot read is refused.
Picture decode_image(const std::filesystem::path& path, std::optional<int> page = std::nullopt);

}  // namespace ingot::api
