// Reading whole files, and writing files atomically. Both obey the thread's `OutputGuard`, if it has one.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/tools/extension.hpp"

namespace ingot {

/// A range of bytes with shared ownership.
struct SharedBytes {
  std::shared_ptr<const std::byte> data;
  std::size_t size = 0;

  std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }
  /// Returns a pointer into these bytes that shares their ownership.
  std::shared_ptr<const std::byte> share(const void* inside) const {
    return {data, static_cast<const std::byte*>(inside)};
  }
};

/// Copies a whole file into memory, so later writes to the file do not reach the result, unless the user has
/// asked for files to be mapped. Refuses a Git LFS pointer, which is never the file that the user meant.
SharedBytes read_file(const std::filesystem::path& path);
/// Returns the first `count` bytes of a file, or the whole file if it is shorter.
std::string read_file_start(const std::filesystem::path& path, std::size_t count);

/// Writes a file atomically: if the write fails or the process is killed, `path` is unchanged and no
/// temporary file remains. runtime/system/output_file.hpp says how links, permissions and pipes are treated.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

struct FileToWrite {
  std::filesystem::path path;
  std::span<const std::byte> bytes;
  /// A new file copies the permissions of `sibling`, if that exists.
  std::filesystem::path sibling{};
};

/// Writes one or more files that belong together. If that fails, all of them are as they were.
void write_files(const std::vector<FileToWrite>& files);

/// Throws what `write_file` would throw for this destination, so that a command can fail before long work.
void check_writable(const std::filesystem::path& path);

/// Resolves a chain of symbolic links. The final path need not exist.
std::filesystem::path follow_links(const std::filesystem::path& path);

}  // namespace ingot
