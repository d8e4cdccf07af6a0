#include "api/images/formats.hpp"

#include <algorithm>
#include <array>

#include "support/containers.hpp"
#include "support/extension.hpp"
#include "support/file.hpp"

namespace ingot::api {
namespace {

using namespace std::string_view_literals;

struct MagicNumber {
  std::string_view format;
  /// A question mark stands for any byte.
  std::string_view pattern;
};

// Only these formats reach libvips. It would otherwise pass any file on to its readers of SVG and PDF, and to
// ImageMagick.
constexpr auto magic_numbers = std::to_array<MagicNumber>({
    {"JPEG", "\xff\xd8\xff"},
    {"PNG", "\x89PNG"},
    {"WebP", "RIFF????WEBP"},
    {"TIFF", "II*\0"sv},
    {"TIFF", "MM\0*"sv},
    {"TIFF", "II+\0"sv},
    {"TIFF", "MM\0+"sv},
    {"GIF", "GIF87a"},
    {"GIF", "GIF89a"},
    {"BMP", "BM??????????\0\0"sv},
    {"AVIF", "????ftypavi"},
    {"HEIF", "????ftyphe"},
    {"HEIF", "????ftypmif1"},
    {"HEIF", "????ftypmsf1"},
    {"JPEG XL", "\xff\x0a"},
    {"JPEG XL", "\0\0\0\x0cJXL "sv},
    {"JPEG 2000", "\0\0\0\x0cjP  "sv},
    {"JPEG 2000", "\xff\x4f\xff\x51"},
    {"Netpbm", "P1"},
    {"Netpbm", "P2"},
    {"Netpbm", "P3"},
    {"Netpbm", "P4"},
    {"Netpbm", "P5"},
    {"Netpbm", "P6"},
});
constexpr std::size_t longest_magic_number = 14;

// Formats that cannot be decoded are listed too, so that such a file is reported rather than passed over.
constexpr auto image_extensions = std::to_array<std::string_view>(
    {".apng", ".arw", ".avif", ".bmp",  ".cr2",  ".cr3", ".dcm", ".dds",  ".dib",  ".dng", ".exr",
     ".fits", ".gif", ".hdr",  ".heic", ".heif", ".ico", ".j2k", ".jfif", ".jp2",  ".jpe", ".jpeg",
     ".jpg",  ".jxl", ".nef",  ".orf",  ".pam",  ".pbm", ".pcx", ".pfm",  ".pgm",  ".png", ".pnm",
     ".ppm",  ".psd", ".qoi",  ".raf",  ".rw2",  ".svg", ".tga", ".tif",  ".tiff", ".webp"});

/// A list of labels may well start with "P1", which is a magic number.
constexpr auto text_extensions = std::to_array<std::string_view>({".csv", ".md", ".tsv", ".txt"});

}  // namespace

std::optional<std::string_view> image_format_of(std::string_view start) {
  const auto matches = [](char wanted, char found) { return wanted == '?' || wanted == found; };
  for (const auto& [format, pattern] : magic_numbers) {
    if (std::ranges::equal(pattern, start.substr(0, pattern.size()), matches)) return format;
  }
  return std::nullopt;
}

bool is_image_file(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (contains(image_extensions, extension)) return true;
  std::error_code broken_link;
  return !contains(text_extensions, extension) && std::filesystem::is_regular_file(path, broken_link) &&
         image_format_of(read_file_start(path, longest_magic_number));
}

}  // namespace ingot::api
