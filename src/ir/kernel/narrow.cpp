// Conversions between narrow dtypes and their arithmetic dtypes. They are done in integer arithmetic, because
// LLVM turns them into library calls on targets that lack an instruction. The exceptions have opcodes: every
// GPU and most CPUs convert f16, and some CPUs round to bf16.
#include <cmath>

#include "ir/kernel/builder.hpp"
#include "ir/kernel/halves.hpp"

namespace ingot::kernel {
namespace {

constexpr int single_fraction_bits = 23;
constexpr int single_bias = 127;
constexpr std::int64_t single_infinity = 0x7f800000;
constexpr std::int64_t single_nan = 0x7fc00000;
constexpr std::int64_t half_hidden_bit = 0x400000;
constexpr std::int64_t exponent_nan = 255;

Val widen_exponent(Val word) {
  // In f8e8m0, the field 0 is a subnormal f32, and the field 255 needs a nonzero fraction to become NaN.
  const Val field = word << single_fraction_bits;
  return select((word == 0) | (word == exponent_nan), field | half_hidden_bit, field);
}

Val narrow_exponent(Val value) {
  const Val word = bitcast(value, DType::u32);
  const Val nearest = select(value < 0x1.8p-127, 0, (word + half_hidden_bit) >> single_fraction_bits);
  return select(value > 0, min(nearest, exponent_nan), exponent_nan);
}

Val widen_float(Val word, const NarrowFloat& format) {
  const int dropped_bits = single_fraction_bits - format.fraction_bits;
  if (format.bias == single_bias) return word << dropped_bits;

  const Val magnitude = word & ((1 << format.sign_bit) - 1);
  const Val aligned = magnitude << dropped_bits;
  const Val normal = aligned + ((single_bias - format.bias) << single_fraction_bits);
  const Val subnormal = convert(bitcast(magnitude, DType::i32), DType::f32) *
                        std::ldexp(1.0, 1 - format.bias - format.fraction_bits);
  Val result = select(magnitude < (1 << format.fraction_bits), bitcast(subnormal, DType::u32), normal);
  result = format.specials == Specials::negative_zero
               ? select(word == format.nan, single_nan, result)
               : select(magnitude > format.highest, aligned | single_infinity, result);
  return result | (word >> format.sign_bit << 31);
}

Val narrow_float(Val value, const NarrowFloat& format) {
  const int dropped_bits = single_fraction_bits - format.fraction_bits;
  const Val absolute = abs(value);

  // Adding just under half a unit, plus the lowest bit that is kept, rounds to nearest with ties to even.
  const Val rebiased = bitcast(absolute, DType::u32) - ((single_bias - format.bias) << single_fraction_bits);
  const Val half = ((rebiased >> dropped_bits) & 1) + ((1 << (dropped_bits - 1)) - 1);
  Val magnitude = min((rebiased + half) >> dropped_bits, format.overflow);

  const double least_normal = std::ldexp(1.0, 1 - format.bias);
  const Val units = round(min(absolute, least_normal) * std::ldexp(1 / least_normal, format.fraction_bits));
  magnitude = select(absolute < least_normal, bitcast(convert(units, DType::i32), DType::u32), magnitude);
  magnitude = select(is_nan(value), format.nan, magnitude);
  const Val result = magnitude | (bitcast(value, DType::u32) >> 31 << format.sign_bit);
  return format.specials == Specials::negative_zero ? select(magnitude == 0, 0, result) : result;
}

Val emit_widening(Val bits, DType narrow) {
  if (is_integer(narrow)) {
    const int spare_bits = 8 - traits(narrow).bits;
    return bitcast(bits, arithmetic_dtype(narrow)) << spare_bits >> spare_bits;
  }
  if (narrow == DType::f16) return bits.builder().emit(Opcode::from_half, {DType::f32, bits.lanes()}, {bits});
  const Val word = convert(bits, DType::u32);
  return bitcast(narrow == DType::f8e8m0 ? widen_exponent(word) : widen_float(word, NarrowFloat(narrow)),
                 DType::f32);
}

}  // namespace

Val widen(Val bits, DType narrow) {
  const Val value = emit_widening(bits, narrow);
  if (traits(narrow).bits == 8 * size_of(narrow)) bits.builder().cache_bits(value, narrow, bits);
  return value;
}

Val narrow(Val value, DType narrow) {
  if (const auto bits = value.builder().bits_of(value, narrow)) return *bits;
  if (narrow == DType::f16 || (narrow == DType::bf16 && value.builder().processor() == Processor::cpu))
    return value.builder().emit(Opcode::to_half, {DType::u16, value.lanes()}, {value},
                                static_cast<int>(narrow));
  if (is_integer(narrow)) return bitcast(value, DType::u8) & ((1 << traits(narrow).bits) - 1);
  if (narrow == DType::bf16) return convert(bf16_bits(value), DType::u16);
  return convert(narrow == DType::f8e8m0 ? narrow_exponent(value) : narrow_float(value, NarrowFloat(narrow)),
                 stored_dtype(narrow));
}

}  // namespace ingot::kernel
