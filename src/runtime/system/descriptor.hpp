// An owning wrapper for a POSIX file descriptor.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <span>
#include <string>
#include <system_error>

namespace ingot::runtime {

/// Owns what a system call returned: a file descriptor, or a negative number.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

  /// Returns false on failure, with the cause in `errno`.
  bool write_all(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(number_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) bytes = bytes.subspan(written);
    }
    return true;
  }

 private:
  int number_;
};

/// Returns the message for `errno`.
inline std::string system_reason() { return std::generic_category().message(errno); }

}  // namespace ingot::runtime
