// The element types of tensors.
#pragma once

#include <cstdint>

namespace ingot {

/// The type of a tensor's elements. The numbers are stored in `.ingot` files and equal `ingot_dtype`'s.
enum class DType : std::uint8_t {
  boolean = 1,  ///< one byte, 0 or 1
  i8 = 2,
  i16 = 3,
  i32 = 4,
  i64 = 5,
  u8 = 6,
  u16 = 7,
  u32 = 8,
  u64 = 9,
  f16 = 10,
  bf16 = 11,
  f32 = 12,
  f64 = 13,
  f8e4m3fn = 14,
  f8e4m3fnuz = 15,
  f8e5m2 = 16,
  f8e5m2fnuz = 17,
  f8e8m0 = 18,
  // In the remaining types, each element is stored in the low bits of a byte of its own.
  f6e2m3 = 19,
  f6e3m2 = 20,
  f4e2m1 = 21,
  i4 = 22,
  u4 = 23,
  i2 = 24,
  u2 = 25,
};

}  // namespace ingot
