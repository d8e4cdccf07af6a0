// Conversions between f32 and narrow floats, in integer arithmetic, because LLVM makes library calls of them
// on targets that lack an instruction.
#include <cmath>

#include "kernel/val.hpp"

namespace ingot::kernel {
namespace {

constexpr int single_fraction_bits = 23;
constexpr int single_bias = 127;
constexpr std::int64_t single_infinity = 0x7f800000;

struct Format {
  explicit Format(DType dtype)
      : fraction_bits(traits(dtype).fraction_bits),
        sign_bit(fraction_bits + traits(dtype).exponent_bits),
        bias((1 << (traits(dtype).exponent_bits - 1)) - 1) {}

  int fraction_bits;
  int sign_bit;
  int bias;

  int dropped_bits() const { return single_fraction_bits - fraction_bits; }
  std::int64_t infinity() const { return std::int64_t{(2 * bias) + 1} << fraction_bits; }
};

}  // namespace

Val widen(Val bits, DType narrow) {
  const Format format(narrow);
  const Val word = convert(bits, DType::u32);
  if (format.bias == single_bias) return bitcast(word << format.dropped_bits(), DType::f32);

  const Val magnitude = word & ((1 << format.sign_bit) - 1);
  const Val aligned = magnitude << format.dropped_bits();
  const Val normal = aligned + ((single_bias - format.bias) << single_fraction_bits);
  const Val subnormal = convert(bitcast(magnitude, DType::i32), DType::f32) *
                        std::ldexp(1.0, 1 - format.bias - format.fraction_bits);
  const Val finite = select(magnitude < (1 << format.fraction_bits), bitcast(subnormal, DType::u32), normal);
  const Val unsigned_result = select(magnitude >= format.infinity(), aligned | single_infinity, finite);
  return bitcast(unsigned_result | (word >> format.sign_bit << 31), DType::f32);
}

Val narrow(Val value, DType narrow) {
  const Format format(narrow);
  const Val magnitude = bitcast(abs(value), DType::u32);

  // Just under half a unit, plus the unit's lowest bit, rounds ties to even.
  const Val rebiased = magnitude - ((single_bias - format.bias) << single_fraction_bits);
  const Val half = ((rebiased >> format.dropped_bits()) & 1) + ((1 << (format.dropped_bits() - 1)) - 1);
  Val result = min((rebiased + half) >> format.dropped_bits(), format.infinity());

  if (format.bias != single_bias) {
    const double least_normal = std::ldexp(1.0, 1 - format.bias);
    const Val units =
        round(min(abs(value), least_normal) * std::ldexp(1 / least_normal, format.fraction_bits));
    result = select(abs(value) < least_normal, bitcast(convert(units, DType::i32), DType::u32), result);
  }
  result = select(is_nan(value), format.infinity() | (1 << (format.fraction_bits - 1)), result);
  return convert(result | (bitcast(value, DType::u32) >> 31 << format.sign_bit), stored_dtype(narrow));
}

}  // namespace ingot::kernel
