// Turns the source of GPU kernels into the code that a module stores.
#pragma once

#include "backend/gpu/target.hpp"

namespace ingot::gpu {

/// The kernel with which the runtime copies memory within a device, which every CUDA module has. It copies
/// 8-byte words if both addresses are aligned.
inline constexpr std::string_view cuda_copy_kernel = R"(
extern "C" __global__ void copy_bytes(uchar* to, const uchar* from, ulong bytes, ulong threads) {
  ulong thread = blockIdx.x * blockDim.x + threadIdx.x;
  ulong words = ((ulong)to | (ulong)from) % 8 == 0 ? bytes / 8 : 0;
  for (ulong i = thread; i < words; i += threads) ((ulong*)to)[i] = ((const ulong*)from)[i];
  for (ulong i = words * 8 + thread; i < bytes; i += threads) to[i] = from[i];
}
)";

/// Returns the code to store. OpenCL kernels stay as source, which the driver compiles. CUDA kernels are
/// compiled to a cubin now, so that running the module needs only the driver.
std::string device_code(const Target& target, const std::string& source);

/// Loads the library that compiles the target's kernels (NVRTC), and returns an address within it. Returns
/// null for OpenCL, which has none.
const void* device_compiler(const Target& target);

}  // namespace ingot::gpu
