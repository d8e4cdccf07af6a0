// The memory of a CUDA device as a `MemorySpace`, with transfers on the legacy default stream.
#pragma once

#include <memory>

#include "runtime/devices/memory_space.hpp"

namespace ingot::runtime::cuda {

std::shared_ptr<MemorySpace> open_memory(int number);

}  // namespace ingot::runtime::cuda
