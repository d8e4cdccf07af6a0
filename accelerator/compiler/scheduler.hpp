// Turns layers into the device's instructions.
#pragma once

#include <span>

#include "compiler/layer.hpp"

namespace npu {

/// Returns instructions that compute the layers if they run sequentially. They have no tokens yet.
std::vector<Instruction> schedule(std::span<const Layer> layers);

}  // namespace npu
