// Writes a file whole or not at all. The contents go to an unnamed file in the destination's folder, which
// the kernel removes if the process dies, and which takes the destination's name only once it is complete.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>

#include "runtime/system/descriptor.hpp"

namespace ingot::runtime {

/// A symbolic link is followed, and stays a link. A file that is replaced passes on its owner and
/// permissions. A pipe, a device or an open descriptor such as /dev/stdout is written to directly. Each
/// method throws ArgumentError.
class OutputFile {
 public:
  /// Fails at once if the destination cannot be written. A new file gets the permissions of the file at
  /// `sibling`, if there is one.
  explicit OutputFile(const std::filesystem::path& path, const std::filesystem::path& sibling = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Call this once, and then `commit`. It does all the slow work, and leaves an earlier file as it was.
  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  void create(mode_t mode);
  [[noreturn]] void fail() const;

  std::string name_;
  /// The path with its links followed. It is empty if the destination is written to directly.
  std::filesystem::path target_;
  /// The name of the unfinished file, while it has one.
  std::filesystem::path temporary_;
  std::optional<Descriptor> file_;
  bool replaces_ = false;
};

/// The path that a chain of symbolic links ends at, which need not exist. A link to one of this process's
/// open descriptors is not followed.
std::filesystem::path follow_links(std::filesystem::path path);

}  // namespace ingot::runtime
