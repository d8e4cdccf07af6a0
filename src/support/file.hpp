#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace ingot {

/// Bytes, and whatever keeps them alive.
struct SharedBytes {
  std::shared_ptr<const std::byte> data;
  std::size_t size = 0;

  std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }
  /// A pointer to one of these bytes that shares in their ownership.
  std::shared_ptr<const std::byte> share(const void* inside) const {
    return {data, static_cast<const std::byte*>(inside)};
  }
};

/// Maps a whole file. Refuses a Git LFS pointer, which is never the file that the user meant.
SharedBytes map_file(const std::filesystem::path& path);

/// Writes a file whole or not at all: after a failure, what was at `path` is as it was.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace ingot
