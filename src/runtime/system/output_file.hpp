// Writes a file atomically. The contents go to an unnamed file (O_TMPFILE) in the destination's folder, which
// the kernel removes if the process dies, and which takes the destination's name only once it is complete.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "runtime/system/descriptor.hpp"

namespace ingot::runtime {

/// A file that is being written. A symbolic link is followed, and stays a link. A file that is replaced
/// passes on its owner and permissions. A pipe, a device or an open descriptor such as /dev/stdout is written
/// to directly. Each method throws ArgumentError.
class OutputFile {
 public:
  /// Fails at once if the destination cannot be written. A new file gets the permissions of the file at
  /// `sibling`, if there is one.
  explicit OutputFile(const std::filesystem::path& path, const std::filesystem::path& sibling = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Writes the contents, which is all the slow work, and leaves an existing file unchanged. Call this once,
  /// and then `commit`.
  void write(std::span<const std::byte> bytes);
  /// Puts the file in place.
  void commit();
  /// Commits one or more files in order. If one fails, those before it are rolled back. Until the last is in
  /// place, the files that they replace stay on disk, so that a kill loses none.
  static void commit_together(std::span<const std::unique_ptr<OutputFile>> files);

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

/// Returns the path at the end of a chain of symbolic links, which need not exist. A link to one of this
/// process's open descriptors is not followed.
std::filesystem::path follow_links(std::filesystem::path path);

}  // namespace ingot::runtime
