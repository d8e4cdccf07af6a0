#pragma once

#include <span>

#include "compiler/layer.hpp"

namespace npu {

/// Instructions that compute the layers if they run one after another. They have no tokens yet.
std::vector<Instruction> schedule(std::span<const Layer> layers);

}  // namespace npu
