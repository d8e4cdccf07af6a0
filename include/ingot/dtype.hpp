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
};

}  // namespace ingot
