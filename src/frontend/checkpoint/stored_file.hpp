// A file of a checkpoint. It is open only while it is being read, because a model may have more shards than a
// process may have open files. So its size and time are noted first, and are checked after the last read.
#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>

namespace ingot::checkpoint {

class StoredFile {
 public:
  /// Throws unless the path names a regular file that can be read, and that is not a Git LFS pointer.
  explicit StoredFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }

  /// Throws if the file was written or replaced, in which case the bytes read may mix two versions.
  void expect_unchanged() const;

 private:
  using Version = std::pair<std::uintmax_t, std::filesystem::file_time_type>;

  Version current_version() const;

  std::filesystem::path path_;
  Version version_;
};

}  // namespace ingot::checkpoint
