// Ahead-of-time compilation to a stand-alone C library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ingot/model.hpp"

namespace ingot::inline v1 {

/// New fields go at the end, so set them by name.
struct LibraryOptions {
  /// The prefix of the files' names and of the identifiers in the header.
  std::string name = "model";
  /// Makes a shared library or a WebAssembly module, in place of a static library.
  bool shared = false;
  /// If this is false, the weights go to a file beside the library, whose contents the caller passes in.
  bool embed_weights = true;
};

/// Compiles a program into a C library that needs no runtime. Writes the library, its header, a CMake package
/// and an example into a folder, and returns their paths. An existing `main.c` or `CMakeLists.txt` is left
/// alone.
std::vector<std::filesystem::path> export_library(const Program& program, const std::filesystem::path& folder,
                                                  const LibraryOptions& library = {},
                                                  const Options& options = {});

/// Returns a valid name for the library of a model's file: `resnet_50` for `models/ResNet-50.onnx`.
std::string default_library_name(const std::filesystem::path& model);

}  // namespace ingot::inline v1
