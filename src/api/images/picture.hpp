// The steps from an image file to a model's input: decoding (decoder.cpp), resizing (resampling.cpp), and
// conversion to the input's layout and dtype (input.cpp).
#pragma once

#include <filesystem>
#include <optional>

#include "ingot/tools/image.hpp"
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

/// Maps an interval of one axis of an image onto `pixels` pixels. Pixel i covers [i, i + 1).
struct AxisMapping {
  double begin;
  double end;
  std::int64_t pixels;
};

/// Resamples a picture bilinearly, with antialiasing, and converts it to 1 (grey), 3 (RGB) or 4 (RGBA)
/// channels. The result is [rows, columns, channels], with intensities from 0 to 1.
std::vector<double> resample(const Picture& picture, const AxisMapping& rows, const AxisMapping& columns,
                             std::int64_t channels);

/// Does what the public `read_image` does, for a picture that has been decoded. Errors call it `name`.
Array as_input(const Picture& picture, const std::string& name, const Port& input,
               const ImageOptions& options);

}  // namespace ingot::api
