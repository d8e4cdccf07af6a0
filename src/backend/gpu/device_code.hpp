// Turns the source of GPU kernels into the code that a module stores.
#pragma once

#include "backend/gpu/target.hpp"

namespace ingot::gpu {

/// Returns the code to store. OpenCL kernels stay as source, which the driver compiles. CUDA kernels are
/// compiled to a cubin now, so that running the module needs only the driver.
std::string device_code(const Target& target, const std::string& source);

/// Loads the library that compiles the target's kernels (NVRTC), and returns an address within it. Returns
/// null for OpenCL, which has none.
const void* device_compiler(const Target& target);

}  // namespace ingot::gpu
