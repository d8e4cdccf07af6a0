// The dialects that the parser knows besides MLIR's `builtin`, `func` and `quant`. Any other can be read only
// in the generic form. To add one, write its `load` function in a file of its own, and list it here.
#pragma once

#include <mlir/IR/MLIRContext.h>

#include <array>

namespace ingot::mlir_reader {

/// Loads a dialect into a context. If `needs_definitions`, the file is bytecode that stores properties
/// without their names, so only the real dialect can read it. Otherwise its syntax alone is enough.
using DialectLoader = void(mlir::MLIRContext& context, bool needs_definitions);

DialectLoader load_tosa;

inline constexpr std::array dialect_loaders{load_tosa};

}  // namespace ingot::mlir_reader
