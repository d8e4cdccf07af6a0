// Decodes image files into arrays of samples, with libvips.
#pragma once

#include <filesystem>

#include "support/tensor.hpp"

namespace ingot::api {

/// An upright image, with the samples that its file holds. Indexed colours have been expanded.
struct Picture {
  enum class Colours : std::uint8_t { grey, rgb, cmyk };

  /// A strided view of the shape [height, width, bands]. A band is a channel, and one after the colours is
  /// alpha.
  Tensor samples;
  Colours colours;
  /// The sample that stands for full intensity, such as 255, or 1023 in a 10-bit PGM file.
  double full_scale;
  /// The number of pages or frames that `decode_page` can read from the file.
  int pages;

  int colour_bands() const;
};

/// Decodes a file's main image with libvips, and applies its EXIF orientation.
Picture decode_image(const std::filesystem::path& path);
/// Decodes one page or frame, for a caller that wants all of them. Refuses a file whose further frames
/// libvips cannot read.
Picture decode_page(const std::filesystem::path& path, int page);

}  // namespace ingot::api
