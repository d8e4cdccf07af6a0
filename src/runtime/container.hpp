// The outer layer of a `.ingot` file: a header, a table and tagged sections, whatever they hold.
// docs/runtime.md gives the layout.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/memory.hpp"

namespace ingot::runtime {

struct Section {
  std::string_view tag;  ///< at most 8 characters
  std::span<const std::byte> bytes;
};

/// The one section whose checksum is not verified, because loading must not read it.
inline constexpr std::string_view weights_tag = "weights";

/// A file that holds `sections` and ends in `weight_bytes` zeros, page-aligned, for the caller to fill.
Mapping write_container(std::span<const Section> sections, std::size_t weight_bytes);

/// Records the checksum of the weights, once they are filled.
void seal_container(std::span<std::byte> file);

/// The verified sections of `file`, which errors call `name`. Throws LoadError.
std::vector<Section> read_container(std::string_view name, std::span<const std::byte> file);

[[noreturn]] void refuse_as_corrupt(std::string_view name, std::string_view reason);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ingot::runtime
