#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ingot/model.hpp"

namespace ingot::inline v1 {

/// New fields go at the end, so set them by name.
struct LibraryOptions {
  /// It starts the names of the files, and those in the header.
  std::string name = "model";
  /// A shared library or a WebAssembly module, in place of a static library.
  bool shared = false;
  /// Otherwise they go to a file beside the library, whose contents the caller passes.
  bool embed_weights = true;
};

/// Compiles a program into a C library that needs no runtime. Writes that, its header, a CMake package and an
/// example into a folder, and gives their paths. A `main.c` or `CMakeLists.txt` that is there is left alone.
std::vector<std::filesystem::path> export_library(const Program& program, const std::filesystem::path& folder,
                                                  const LibraryOptions& library = {},
                                                  const Options& options = {});

}  // namespace ingot::inline v1
