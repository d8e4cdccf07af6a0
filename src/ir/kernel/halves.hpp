// Conversions between f32 and the 16-bit floats, for processors that have no instruction for them. They are
// templates, so that they both emit Kernel IR, for a GPU's source and for LLVM, and run on C++ numbers in the
// interpreter.
#pragma once

#include <bit>
#include <cmath>

#include "ir/kernel/val.hpp"

namespace ingot::kernel {

// The steps of the formulas that C++ and Kernel IR spell differently.
inline Val word_of(Val value) { return bitcast(value, DType::u32); }
inline std::uint32_t word_of(float value) { return std::bit_cast<std::uint32_t>(value); }
inline Val float_of(Val word) { return bitcast(word, DType::f32); }
inline float float_of(std::uint32_t word) { return std::bit_cast<float>(word); }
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

/// The difference between the exponent biases of f32 and f16, in the exponent field of an f32.
inline constexpr std::uint32_t f16_rebias = (127 - 15) << 23;

/// Returns the bits of the nearest f16, in the same way.
auto f16_bits(auto value) {
  const auto magnitude = word_of(value) & 0x7fffffff;
  const auto normal = (magnitude - f16_rebias + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  // The last place of 0.5 is worth the least f16, so the addition rounds to a multiple of that.
  const auto subnormal = word_of(float_of(magnitude) + 0.5F) - word_of(0.5F);
  const auto nearest =
      select(magnitude < word_of(0x1p-14F), subnormal, select(magnitude < word_of(0x1p16F), normal, 0x7c00));
  return (word_of(value) >> 31 << 15) | select(is_nan(value), 0x7e00, nearest);
}

/// Returns the f32 that equals the f16 in the low half of a u32.
auto f16_value(auto bits) {
  const auto magnitude = bits & 0x7fff;
  const auto normal = (magnitude << 13) + f16_rebias;
  // A subnormal is the least normal number with the same fraction, minus that number's hidden bit.
  const auto subnormal = word_of(float_of(normal + (1 << 23)) - 0x1p-14F);
  const auto widened =
      select(magnitude < 0x400, subnormal, select(magnitude < 0x7c00, normal, normal + f16_rebias));
  return float_of((bits >> 15 << 31) | widened);
}

}  // namespace ingot::kernel
