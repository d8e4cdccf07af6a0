#pragma once

#include <unistd.h>

#include <cerrno>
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

 private:
  int number_;
};

/// Why the latest system call failed.
inline std::string system_reason() { return std::generic_category().message(errno); }

}  // namespace ingot::runtime
