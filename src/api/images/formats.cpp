#include "api/images/formats.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "support/containers.hpp"
#include "support/error.hpp"
#include "support/file.hpp"

namespace ingot::api {
namespace {

using namespace std::string_view_literals;

struct MagicNumbers {
  ImageFormat format;
  /// A question mark stands for any byte. The patterns at the end may be empty.
  std::array<std::string_view, 6> patterns;
};

constexpr std::string_view png_signature = "\x89PNG";
constexpr std::string_view jp2_signature = "\0\0\0\x0cjP  "sv;

constexpr auto magic_numbers = std::to_array<MagicNumbers>({
    {{"JPEG", "jpegload_source"}, {"\xff\xd8\xff"}},
    {{"PNG", "pngload_source"}, {png_signature}},
    {{"WebP", "webpload_source"}, {"RIFF????WEBP"}},
    {{"TIFF", "tiffload_source"}, {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}},
    {{"GIF", "gifload_source"}, {"GIF87a", "GIF89a"}},
    {{"BMP", "magickload_buffer"}, {"BM??????????\0\0"sv}},
    {{"AVIF", "heifload_source"}, {"????ftypavi"}},
    {{"HEIF", "heifload_source"}, {"????ftyphe", "????ftypmif1", "????ftypmsf1"}},
    {{"JPEG XL", "jxlload_source"}, {"\xff\x0a", "\0\0\0\x0cJXL "sv}},
    {{"JPEG 2000", "jp2kload_source"}, {jp2_signature, "\xff\x4f\xff\x51"}},
    {{"Netpbm", "ppmload_source"}, {"P1", "P2", "P3", "P4", "P5", "P6"}},
});
constexpr std::size_t longest_magic_number = 14;

// Formats that cannot be decoded are listed too, so that such a file is reported and not skipped.
constexpr auto image_extensions = std::to_array<std::string_view>(
    {".apng", ".arw", ".avif", ".bmp",  ".cr2",  ".cr3", ".dcm", ".dds",  ".dib",  ".dng", ".exr",
     ".fits", ".gif", ".hdr",  ".heic", ".heif", ".ico", ".j2k", ".jfif", ".jp2",  ".jpe", ".jpeg",
     ".jpg",  ".jxl", ".nef",  ".orf",  ".pam",  ".pbm", ".pcx", ".pfm",  ".pgm",  ".png", ".pnm",
     ".ppm",  ".psd", ".qoi",  ".raf",  ".rw2",  ".svg", ".tga", ".tif",  ".tiff", ".webp"});

/// Files that are never images, although a list of labels may start with the magic number "P1".
constexpr auto text_extensions = std::to_array<std::string_view>({".csv", ".md", ".tsv", ".txt"});

/// Reads an unsigned integer of a header. It is big-endian, except in a TIFF file that starts with "II".
std::uint64_t header_number(std::string_view file, std::uint64_t offset, std::size_t bytes) {
  if (offset > file.size() || bytes > file.size() - offset) fail("it is truncated");
  std::string digits(file.substr(offset, bytes));
  if (file.starts_with("II")) std::ranges::reverse(digits);
  std::uint64_t number = 0;
  for (const unsigned char digit : digits) number = (number << 8) | digit;
  return number;
}

/// Returns the value of a TIFF field that holds one integer, or nothing if the page lacks that field.
///
/// Each page has a directory: a count, that many entries, and the offset of the next directory. An entry has
/// a tag, a type, a count and a value. BigTIFF widens the counts, offsets and values.
std::optional<std::uint64_t> tiff_field(std::string_view file, int page, std::uint16_t tag) {
  const bool is_big = header_number(file, 2, 2) == '+';
  const std::size_t word_bytes = is_big ? 8 : 4;
  const std::size_t count_bytes = is_big ? 8 : 2;
  std::uint64_t directory = header_number(file, word_bytes, word_bytes);
  const auto entry_count = [&] { return header_number(file, directory, count_bytes); };
  const auto entry_at = [&](std::uint64_t index) {
    return directory + count_bytes + (index * (4 + (2 * word_bytes)));
  };

  for (int skipped = 0; skipped < page; ++skipped)
    directory = header_number(file, entry_at(entry_count()), word_bytes);
  for (std::uint64_t index = 0; index < entry_count(); ++index) {
    const std::uint64_t entry = entry_at(index);
    if (header_number(file, entry, 2) != tag) continue;
    constexpr std::uint64_t short_type = 3;
    const bool is_short = header_number(file, entry + 2, 2) == short_type;
    return header_number(file, entry + 4 + word_bytes, is_short ? 2 : 4);
  }
  return std::nullopt;
}

std::optional<std::string_view> unconverted_tiff_colours(std::string_view file, int page) {
  enum : std::uint16_t { compression_tag = 259, photometric_tag = 262 };
  enum : std::uint16_t {
    ycbcr = 6,
    icc_lab = 9,
    itu_lab = 10,
    colour_filter_array = 32803,
    linear_raw = 34892
  };
  constexpr std::uint64_t jpeg = 7;
  switch (tiff_field(file, page, photometric_tag).value_or(0)) {
    case ycbcr:
      if (tiff_field(file, page, compression_tag) == jpeg) return std::nullopt;
      return "YCbCr without JPEG compression";
    case icc_lab:
    case itu_lab: return "Lab";
    case colour_filter_array:
    case linear_raw: return "a camera's raw data";
    default: return std::nullopt;
  }
}

/// Names the colour space of a JP2 file, unless it is grey or sRGB.
///
/// A JP2 file is a series of boxes, each of which starts with its length and its type. The box "jp2h" holds
/// further boxes, and among them "colr" has either the number of a colour space or a colour profile.
std::optional<std::string_view> unconverted_jp2_colours(std::string_view file) {
  constexpr std::uint64_t box_header_bytes = 8;
  enum : std::uint8_t { enumerated_method = 1, cmyk = 12, srgb = 16, grey = 17, sycc = 18 };
  for (std::uint64_t box = 0; box + box_header_bytes < file.size();) {
    const std::uint64_t length = header_number(file, box, 4);
    const std::string_view type = file.substr(box + 4, 4);
    if (type == "colr" && header_number(file, box + box_header_bytes, 1) == enumerated_method) {
      const std::uint64_t space = header_number(file, box + box_header_bytes + 3, 4);
      if (space == srgb || space == grey) break;
      if (space == cmyk) return "CMYK";
      return space == sycc ? "YCbCr" : "not grey or sRGB";
    }
    if (length < box_header_bytes) break;
    box += type == "jp2h" ? box_header_bytes : length;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ImageFormat> image_format_of(std::string_view start) {
  const auto matches = [](char wanted, char found) { return wanted == '?' || wanted == found; };
  const auto starts_file = [&](std::string_view pattern) {
    return !pattern.empty() && std::ranges::equal(pattern, start.substr(0, pattern.size()), matches);
  };
  for (const auto& [format, patterns] : magic_numbers) {
    if (std::ranges::any_of(patterns, starts_file)) return format;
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

bool has_unreadable_frames(std::string_view file) {
  if (file.size() < longest_magic_number) return false;
  // Every HEIF brand that starts with "hev" is a sequence.
  if (!file.starts_with(png_signature))
    return contains(std::array{"ftypavis"sv, "ftypmsf1"sv}, file.substr(4, 8)) ||
           file.substr(4, 7) == "ftyphev";
  // A PNG chunk has a length, a type, data and a checksum. The data of "acTL" start with the number of
  // frames.
  for (std::uint64_t chunk = 8; chunk + 12 <= file.size(); chunk += 12 + header_number(file, chunk, 4)) {
    if (file.substr(chunk + 4, 4) == "acTL") return header_number(file, chunk + 8, 4) > 1;
  }
  return false;
}

void refuse_unconverted_colours(std::string_view file, int page) {
  std::optional<std::string_view> colours;
  if (image_format_of(file).value_or(ImageFormat()).name == "TIFF")
    colours = unconverted_tiff_colours(file, page);
  if (file.starts_with(jp2_signature)) colours = unconverted_jp2_colours(file);
  if (colours) fail("its colours are {}; save it as RGB", *colours);
}

}  // namespace ingot::api
