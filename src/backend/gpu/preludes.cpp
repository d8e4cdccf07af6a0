// The preludes: macros and functions that give one kernel text the same meaning in OpenCL C and in CUDA C++.
// On sm_80 and later they also wrap the PTX for asynchronous copies and tensor cores.
#include "backend/gpu/source.hpp"

namespace ingot::gpu {
namespace {

constexpr std::string_view opencl_prelude = R"cl(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define SHARED __local __attribute__((aligned(16)))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define make_uint2(x, y) (uint2)(x, y)
#define make_uint4(x, y, z, w) (uint4)(x, y, z, w)

float from_half(ushort bits) { return vload_half(0, (half*)&bits); }
ushort to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
)cl";

constexpr std::string_view cuda_prelude = R"cuda(typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define FUNCTION static __device__ inline
template <class To, class From>
FUNCTION To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
#define as_uchar bits_as<uchar>
#define as_ushort bits_as<ushort>
#define as_uint bits_as<uint>
#define as_ulong bits_as<ulong>
#define as_float bits_as<float>
#define as_double bits_as<double>
#define __global
#define __local
#define get_local_id(axis) threadIdx.x
#define get_group_id(axis) blockIdx.x
#define get_global_id(axis) (blockIdx.x * blockDim.x + threadIdx.x)
#define atomic_cmpxchg atomicCAS
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define SHARED __shared__ __attribute__((aligned(16)))
#define BARRIER() __syncthreads()
#define shuffle(value, bits) __shfl_xor_sync(0xffffffff, value, bits)

FUNCTION float from_half(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
FUNCTION ushort to_half(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
)cuda";

constexpr std::string_view tensor_core_prelude = R"cuda(
template <int bytes>
FUNCTION void async_copy(void* to, const void* from) {
  uint place = __cvta_generic_to_shared(to);
  ulong source = __cvta_generic_to_global(from);
  if (bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(place), "l"(source) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" :: "r"(place), "l"(source), "n"(bytes) : "memory");
  }
}
FUNCTION void commit_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int pending>
FUNCTION void wait_group() { asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory"); }

template <bool transposes>
FUNCTION uint4 ldmatrix(const void* row) {
  uint place = __cvta_generic_to_shared(row);
  uint4 a;
  if (transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w) : "r"(place) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w) : "r"(place) : "memory");
  }
  return a;
}

FUNCTION float4 mma_f16(uint4 a, uint2 b, float4 c) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return c;
}
FUNCTION float4 mma_bf16(uint4 a, uint2 b, float4 c) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return c;
}
FUNCTION uint to_tf32(uint bits) {
  float value = as_float(bits);
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}
FUNCTION float4 mma_f32(uint4 a, uint2 b, float4 c) {
  a = make_uint4(to_tf32(a.x), to_tf32(a.y), to_tf32(a.z), to_tf32(a.w));
  b = make_uint2(to_tf32(b.x), to_tf32(b.y));
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return c;
}
)cuda";

}  // namespace

std::string source_prelude(const Target& target) {
  if (target.language == Target::Language::opencl) return std::string(opencl_prelude);
  return fmt::format("{}{}", cuda_prelude, target.has_tensor_cores() ? tensor_core_prelude : "");
}

}  // namespace ingot::gpu
