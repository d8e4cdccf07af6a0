#pragma once

#include "backend/gpu/target.hpp"

namespace ingot::gpu {

/// What a module holds of its kernels. OpenCL's stay source, for the driver to compile, and CUDA's become
/// machine code now, so that the module needs only the driver.
std::string device_code(const Target& target, const std::string& source);

/// Loads the library that compiles the target's kernels, and gives an address within it. OpenCL has none, and
/// gives null.
const void* device_compiler(const Target& target);

}  // namespace ingot::gpu
