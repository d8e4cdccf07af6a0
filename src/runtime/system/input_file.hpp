// Reads a file in parallel chunks. Files are copied into private memory rather than mapped. A mapping would
// follow later writes to its file, and would raise SIGBUS once the file is truncated, as `cp` does to its
// destination.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "runtime/system/descriptor.hpp"
#include "runtime/system/memory.hpp"

namespace ingot::runtime {

/// A regular file that is open for reading. Each method throws LoadError.
class InputFile {
 public:
  /// The unit of work in reading. It is one huge page, so no two threads fault on the same page.
  static constexpr std::size_t chunk_bytes = huge_page_bytes;
  using ChunkVisitor = std::function<void(std::span<const std::byte>)>;

  explicit InputFile(const std::filesystem::path& path);

  std::size_t size() const { return status_.st_size; }

  /// Fills `memory` from `offset` on, with at most `threads` threads. The calling thread passes each chunk to
  /// `visit` in order, while the chunk is still in cache. `visit` must not throw.
  void read(std::size_t offset, std::span<std::byte> memory, std::optional<std::int64_t> threads = {},
            const ChunkVisitor& visit = {}) const;

  /// Throws if the file was written after it was opened, in which case the bytes read may mix two versions.
  void expect_unchanged() const;

  /// Maps the file if INGOT_MAP_FILES=1, by which the user promises not to write into files that are in use.
  std::optional<Mapping> map_if_asked() const;

 private:
  [[noreturn]] void fail(std::string_view reason) const;

  std::string name_;
  Descriptor file_;
  struct stat status_{};
};

}  // namespace ingot::runtime
