// The container format of a `.ingot` file: a header, a section table, and tagged sections with checksums.
// This layer does not interpret the sections. docs/reference/formats.md describes the layout.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/module/module_file.hpp"

namespace ingot::runtime {

struct Section {
  std::string_view tag;  ///< at most 8 characters
  std::span<const std::byte> bytes;
  std::uint64_t checksum = 0;  ///< from the section table; set only in reading
};

/// Sections with these two tags start on a page boundary.
inline constexpr std::string_view weights_tag = "weights";
inline constexpr std::string_view image_tag = "image";

/// The position of a page-aligned section within a file's body. The body follows the other sections, and
/// starts on a page boundary.
struct BodySection {
  std::string_view tag;
  std::size_t offset;
  std::size_t size;
};

/// Returns a file that holds `sections`, and ends in a zeroed body for the caller to fill.
Mapping write_container(std::span<const Section> sections, std::span<const BodySection> layout);
/// Returns a file that holds `sections`, and ends in a zeroed section of weights.
Mapping write_container(std::span<const Section> sections, std::size_t weight_bytes);

/// Records the checksums of the body once it is filled: that of the weights, or those of each image's header.
void seal_container(std::span<std::byte> file);

/// Rewrites the header at the start of `file` so that the container spans all of `file`, with its weights at
/// the end.
void extend_container(std::span<std::byte> file);

/// Fetches and verifies the sections of a container, which is `file` or an image within it. Of the images in
/// a bundle, only the headers are fetched. Throws LoadError, in which the file is called `name`.
std::vector<Section> read_container(std::string_view name, const ModuleFile& file,
                                    std::span<const std::byte> container);

/// Throws LoadError unless the image in this section of a bundle has the checksum that the bundle recorded.
void check_image_in_bundle(std::string_view name, const ModuleFile& file, const Section& image);

/// Fetches and verifies all of a file, with every image in it. Throws LoadError.
std::span<const std::byte> read_whole_file(std::string_view name, const ModuleFile& file);

/// Returns whether a file has a section with this tag. Reads only the header. Throws LoadError.
bool has_section(std::string_view name, const ModuleFile& file, std::string_view tag);

/// Returns the contents of the section with this tag. Throws LoadError if there is none.
std::span<const std::byte> find_section(std::string_view name, std::span<const Section> sections,
                                        std::string_view tag);

[[noreturn]] void refuse_as_corrupt(std::string_view name, std::string_view reason);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ingot::runtime
