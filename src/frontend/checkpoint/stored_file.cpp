#include "frontend/checkpoint/stored_file.hpp"

#include "runtime/system/input_file.hpp"
#include "support/error.hpp"
#include "support/file.hpp"

namespace ingot::checkpoint {

StoredFile::StoredFile(std::filesystem::path path) : path_(std::move(path)), version_(current_version()) {
  constexpr std::size_t most_pointer_bytes = 1024;
  if (runtime::InputFile(path_).size() < most_pointer_bytes) read_file(path_);  // This refuses a pointer.
}

void StoredFile::expect_unchanged() const {
  if (current_version() != version_)
    fail("cannot read {}: it has changed since it was opened", path_.string());
}

StoredFile::Version StoredFile::current_version() const {
  std::error_code missing;  // A missing file has a version that no real file has.
  return {file_size(path_, missing), last_write_time(path_, missing)};
}

}  // namespace ingot::checkpoint
