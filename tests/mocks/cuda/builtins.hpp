// What CUDA gives a kernel, for the host's compiler. It includes no header, since every module is compiled
// with it.
#pragma once

namespace emulator {

/// Fails the launch unless the address is a multiple of `bytes`.
void check_alignment(const void* address, unsigned bytes);
/// Returns the `word` of the thread in this warp whose lane is this thread's XOR `bits`.
unsigned long shuffle(unsigned long word, unsigned bits);

/// A vector in host memory, whose accesses must be aligned as on a GPU.
template <class Lanes>
struct Vector : Lanes {
  Vector() = default;
  explicit Vector(Lanes lanes) : Lanes(lanes) {}
  Vector(const Vector& other) : Lanes(other) { check_alignment(&other, sizeof other); }
  Vector& operator=(const Vector& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    check_alignment(this, sizeof other);
    Lanes::operator=(other);
    return *this;
  }
  ~Vector() = default;
};

template <class Lane>
struct alignas(2 * sizeof(Lane)) Two {
  Lane x, y;
};
template <class Lane>
struct alignas(4 * sizeof(Lane)) Four {
  Lane x, y, z, w;
};

struct Place {
  unsigned x;
};

}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier,
// cppcoreguidelines-avoid-non-const-global-variables): the names are NVIDIA's
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

extern emulator::Place threadIdx, blockIdx, blockDim;

using uint2 = emulator::Vector<emulator::Two<unsigned>>;
using uint4 = emulator::Vector<emulator::Four<unsigned>>;
using float4 = emulator::Four<float>;
inline uint2 make_uint2(unsigned x, unsigned y) { return uint2({x, y}); }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return uint4({x, y, z, w}); }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

void __syncthreads();
unsigned __cvta_generic_to_shared(const void* address);
inline unsigned long __cvta_generic_to_global(const void* address) {
  return reinterpret_cast<unsigned long>(address);
}

template <class Value>
Value __shfl_xor_sync(unsigned /*all*/, Value value, unsigned bits) {
  unsigned long word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  word = emulator::shuffle(word, bits);
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

inline unsigned atomicCAS(unsigned* word, unsigned expected, unsigned next) {
  const unsigned old = *word;
  if (old == expected) *word = next;
  return old;
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier,
// cppcoreguidelines-avoid-non-const-global-variables)

/// Instructions of PTX, with their operands in PTX's order. modules.cpp turns inline assembly into calls of
/// these.
namespace ptx {

using Word = unsigned;

void cvt_f32_f16(float& value, unsigned short bits);
void cvt_rn_f16_f32(unsigned short& bits, float value);
void cvt_rna_tf32_f32(Word& bits, float value);

void cp_async_ca_shared_global(Word to, unsigned long from, unsigned bytes);
inline void cp_async_cg_shared_global(Word to, unsigned long from, unsigned bytes) {
  cp_async_ca_shared_global(to, from, bytes);
}
void cp_async_commit_group();
void cp_async_wait_group(unsigned unfinished);

using Load = void(Word& first, Word& second, Word& third, Word& fourth, Word row);
Load ldmatrix_sync_aligned_m8n8_x4_shared_b16;
Load ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16;

using Multiply = void(float& d0, float& d1, float& d2, float& d3, Word a0, Word a1, Word a2, Word a3, Word b0,
                      Word b1, float c0, float c1, float c2, float c3);
extern Multiply* const mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32;
extern Multiply* const mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32;
extern Multiply* const mma_sync_aligned_m16n8k8_row_col_f32_tf32_tf32_f32;

}  // namespace ptx

// The emulator itself has these from the standard library.
#ifdef KERNELS
#define memcpy __builtin_memcpy
#define OVERLOADS(name)                                         \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
namespace emulator::math {
OVERLOADS(floor)
OVERLOADS(rint)
OVERLOADS(sqrt)
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
}  // namespace emulator::math
using namespace emulator::math;
#endif
