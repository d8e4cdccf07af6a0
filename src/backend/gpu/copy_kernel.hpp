// The CUDA kernel with which the runtime copies memory within a device.
#pragma once

#include <string_view>

namespace ingot::gpu {

/// The source that is added to every CUDA module. It copies 8-byte words if both addresses are aligned.
inline constexpr std::string_view cuda_copy_kernel = R"(
extern "C" __global__ void copy_bytes(uchar* to, const uchar* from, ulong bytes, ulong threads) {
  ulong thread = blockIdx.x * blockDim.x + threadIdx.x;
  ulong words = ((ulong)to | (ulong)from) % 8 == 0 ? bytes / 8 : 0;
  for (ulong i = thread; i < words; i += threads) ((ulong*)to)[i] = ((const ulong*)from)[i];
  for (ulong i = words * 8 + thread; i < bytes; i += threads) to[i] = from[i];
}
)";

}  // namespace ingot::gpu
