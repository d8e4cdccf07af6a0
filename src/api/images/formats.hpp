// Recognises image files without loading the library that decodes them.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace ingot::api {

/// The name of the format, such as "JPEG", of a file that starts with these bytes.
std::optional<std::string_view> image_format_of(std::string_view start);

/// Whether a file is an image by its name or by its contents. It need not be one that can be decoded.
bool is_image_file(const std::filesystem::path& path);

/// Refuses a page whose samples libvips would leave unconverted and yet report as RGB or grey. libvips does
/// not tell what the file's header says of its colours, so this reads the header itself.
void refuse_unconverted_colours(std::string_view file, int page);

}  // namespace ingot::api
