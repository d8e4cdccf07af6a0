// The outer layer of a `.ingot` file: a header, a table and tagged sections, whatever they hold.
// docs/runtime.md gives the layout.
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
  std::uint64_t checksum = 0;  ///< as the table of a file that was read has it
};

/// These sections start on a page.
inline constexpr std::string_view weights_tag = "weights";
inline constexpr std::string_view image_tag = "image";

/// The place of such a section in a file's body, which follows the other sections and starts on a page.
struct Room {
  std::string_view tag;
  std::size_t offset;
  std::size_t size;
};

/// A file that holds `sections`, and ends in a body of zeros for the caller to fill.
Mapping write_container(std::span<const Section> sections, std::span<const Room> rooms);
/// The same with a body of weights.
Mapping write_container(std::span<const Section> sections, std::size_t weight_bytes);

/// Records the checksum of the weights, once they are filled.
void seal_container(std::span<std::byte> file);

/// Makes the header at the start of `file` say that its weights are at the end.
void stretch_container(std::span<std::byte> file);

/// Records the checksum of each image's header in a bundle's table, once the images are filled.
void seal_bundle(std::span<std::byte> file);

/// Fetches and verifies the sections of a container, which is `file` or an image within it. Of the images in
/// a bundle, only the headers are fetched. Throws LoadError, in which the file is called `name`.
std::vector<Section> read_container(std::string_view name, const ModuleFile& file,
                                    std::span<const std::byte> container);

/// Throws LoadError unless the image in this section of a bundle is the one that the bundle was made with.
void expect_own_image(std::string_view name, const ModuleFile& file, const Section& image);

/// Fetches and verifies all of a file, with every image in it. Throws LoadError.
std::span<const std::byte> read_whole_file(std::string_view name, const ModuleFile& file);

/// Reads only the header. Throws LoadError.
bool has_section(std::string_view name, const ModuleFile& file, std::string_view tag);

/// Throws LoadError if there is none.
std::span<const std::byte> find_section(std::string_view name, std::span<const Section> sections,
                                        std::string_view tag);

[[noreturn]] void refuse_as_corrupt(std::string_view name, std::string_view reason);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ingot::runtime
