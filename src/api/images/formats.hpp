// Recognises image files without loading the library that decodes them.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace ingot::api {

struct ImageFormat {
  std::string_view name;
  /// The operation of libvips that decodes the format.
  std::string_view loader;
};

/// Returns the format of a file that starts with these bytes.
std::optional<ImageFormat> image_format_of(std::string_view start);

/// Whether a file is an image by its name or by its contents. It need not be one that can be decoded.
bool is_image_file(const std::filesystem::path& path);

/// Whether a file is an animated PNG, AVIF or HEIF, whose further frames libvips neither reads nor reports.
bool has_unreadable_frames(std::string_view file);

/// Refuses a page in a colour space, such as Lab, that libvips would report as RGB or grey without converting
/// it. libvips does not expose that field of the header, so this reads it from the file.
void refuse_unconverted_colours(std::string_view file, int page);

}  // namespace ingot::api
