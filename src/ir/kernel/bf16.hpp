// The one definition of rounding an f32 to bf16. It is a template, so that it both emits Kernel IR, for a
// GPU's source and for LLVM, and runs on C++ floats in the interpreter.
#pragma once

#include <bit>
#include <cmath>

#include "ir/kernel/val.hpp"

namespace ingot::kernel {

// The steps of the formula that C++ and Kernel IR spell differently.
inline Val word_of(Val value) { return bitcast(value, DType::u32); }
inline std::uint32_t word_of(float value) { return std::bit_cast<std::uint32_t>(value); }
inline bool is_nan(float value) { return std::isnan(value); }
inline std::uint32_t select(bool condition, std::uint32_t a, std::uint32_t b) { return condition ? a : b; }

/// Returns the bits of the nearest bf16, with ties to even, in the low half of a u32. `value` is a `float` or
/// a `Val`.
auto bf16_bits(auto value) {
  // Adding just under half a unit, plus the lowest bit that is kept, rounds to nearest even. A carry out of
  // the fraction gives the next exponent, or infinity.
  const auto word = word_of(value);
  const auto nearest = (word + 0x7fff + ((word >> 16) & 1)) >> 16;
  return select(is_nan(value), (word >> 31 << 15) | 0x7fc0, nearest);
}

}  // namespace ingot::kernel
