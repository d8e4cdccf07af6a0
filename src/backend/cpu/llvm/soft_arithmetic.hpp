// Software routines for the f64 and 64-bit integer arithmetic that a Cortex-M4 does not have.
#pragma once

#include "backend/cpu/llvm.hpp"

namespace ingot::cpu {

/// Each operation takes and returns u64s; a float is passed as its bits. Floats round to nearest, ties to
/// even.
enum class SoftOperation : std::uint8_t {
  u64_divide,
  f64_add,
  f64_multiply,
  f64_divide,
  f64_square_root,
  f64_compare,  ///< 1 for equal, 2 for greater, 4 for less and 8 for unordered, as in LLVM's predicates
  f64_from_f32,
  f32_from_f64,
  f64_from_u64,
  f32_from_u64,
  u64_from_f64,  ///< truncates the magnitude
};

std::string name_of(SoftOperation operation);
Routine routine_for(SoftOperation operation);

}  // namespace ingot::cpu
