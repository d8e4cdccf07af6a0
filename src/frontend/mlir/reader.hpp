// Reads MLIR's text or bytecode, for the importers of its dialects. parser/dialects.hpp lists those.
#pragma once

#include "frontend/mlir/tree.hpp"

namespace ingot::mlir_reader {

/// Returns the operations at the top of a file, unverified. A damaged file throws, and never crashes.
Region read_mlir(std::string_view file);

}  // namespace ingot::mlir_reader
