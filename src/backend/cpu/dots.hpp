// The instructions by which processors multiply narrow operands.
#pragma once

#include <vector>

#include "support/dtype.hpp"

namespace ingot::cpu {

struct Target;

/// An instruction that adds products of narrow operands to sums of 32 bits.
struct Dot {
  DType left;
  DType right;
  /// How many products it adds to each sum.
  int depth;
  /// With 2, it multiplies two rows by two columns, into a square of sums.
  int rows = 1;
  /// Whether it adds them too, or leaves that to another instruction.
  bool is_fused = true;
  /// On a processor without vectors, how many of the general registers a tile of it may take.
  int general_registers = 0;

  /// Bytes on the right become words in registers.
  bool takes(DType first, DType second) const {
    return first == left && (second == right || (second == DType::i8 && right == DType::i16));
  }
};

/// Those of a target's architecture and features. Every target has one for words.
std::vector<Dot> dots_of(const Target& target);

/// Whether a register tile can widen the products of these dtypes.
bool has_dot(const Target& target, DType left, DType right);

}  // namespace ingot::cpu
