// The widening dot-product instructions of each processor, such as x86's vpdpbusd and Arm's sdot.
#pragma once

#include <vector>

#include "support/dtype.hpp"

namespace ingot::cpu {

struct Target;

/// An instruction that adds products of narrow operands to sums of 32 bits.
struct Dot {
  DType left;
  DType right;
  /// The number of products that the instruction adds to each sum.
  int depth;
  /// 2 for a matrix instruction such as usmmla, which multiplies two rows by two columns into 2×2 sums.
  int rows = 1;
  /// Whether the instruction also accumulates. Otherwise a separate add follows it.
  bool is_fused = true;
  /// The general-purpose registers that a tile may use, on a processor without vectors.
  int general_registers = 0;

  /// Whether these operand dtypes fit. An i8 second operand can be widened to i16 in registers.
  bool takes(DType first, DType second) const {
    return first == left && (second == right || (second == DType::i8 && right == DType::i16));
  }
};

/// Lists the dots of a target's architecture and features. Every target has one for i16.
std::vector<Dot> dots_of(const Target& target);

/// Whether the target has a dot for operands of these dtypes.
bool has_dot(const Target& target, DType left, DType right);

}  // namespace ingot::cpu
