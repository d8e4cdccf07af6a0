#pragma once

#include "frontend/tosa/tree.hpp"

namespace ingot::tosa {

/// The operations at the top of an MLIR file, whatever its bytes are.
Region read_mlir(std::string_view file);

}  // namespace ingot::tosa
