// The exception types that the C API maps to distinct status codes, and `concat` for building their messages.
#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>

#include "ingot/error.hpp"

namespace ingot::runtime {

/// A file that cannot be read, or cannot run on this machine.
class LoadError : public Error {
 public:
  using Error::Error;
};

/// Inputs, buffers or settings that the model does not take.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// Memory that the system refuses, or whose size overflows.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A device or its driver failed, so another device may succeed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

inline void append(std::string& text, std::string_view part) { text += part; }
void append(std::string& text, std::integral auto part) { text += std::to_string(part); }

/// Concatenates strings and integers. The runtime links no formatting library.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// Joins the strings or integers that `project` makes of the items, with ", " between them.
template <class Projection = std::identity>
std::string comma_separated(const auto& items, const Projection& project = {}) {
  std::string text;
  for (const auto& item : items) text += concat(", ", std::invoke(project, item));
  return text.erase(0, 2);
}

/// Throws an ArgumentError that names the input `port`.
[[noreturn]] void refuse_value(const auto& port, std::string_view complaint) {
  throw ArgumentError(concat("input \"", port.name, "\" ", complaint));
}

}  // namespace ingot::runtime
