// Generates the text files that accompany a stand-alone library.
#pragma once

#include "backend/standalone/library.hpp"

namespace ingot::standalone {

/// The values that the templates need besides the `Interface`.
struct BuildInfo {
  const cpu::Target& target;
  std::string library;
  /// The workspace size for one worker, or 0 if the shapes are not fixed.
  std::int64_t workspace_bytes;
  std::string weight_file;
  std::int64_t weight_file_bytes;
  /// The name of this function's general version, or empty if it has none.
  std::string general;
};

/// Returns the body of `NAME_missing_feature` (processor_check.cpp). The function is in the header so that
/// the caller's compiler builds it for the caller's baseline CPU, and because a library must not call into
/// any other, even for `getauxval`.
std::string write_processor_check(const cpu::Target& target);

/// Returns the header, and then the CMake package, the thread pool's header and the example.
std::vector<File> write_texts(const Interface& interface, const BuildInfo& info);

}  // namespace ingot::standalone
