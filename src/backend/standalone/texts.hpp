#pragma once

#include "backend/standalone/library.hpp"

namespace ingot::standalone {

/// What the texts say that the interface does not.
struct Facts {
  const cpu::Target& target;
  std::string library;
  /// For fixed shapes and one worker.
  std::int64_t workspace_bytes;
  std::int64_t weight_file_bytes;
};

/// The header, the CMake package, the thread pool and the example.
std::vector<File> write_texts(const Interface& interface, const Facts& facts);

}  // namespace ingot::standalone
