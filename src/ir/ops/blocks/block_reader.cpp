#include "ir/ops/blocks/block_reader.hpp"

#include <array>

namespace ingot::ops {

using kernel::Val;

namespace {

/// Returns the i32 that the stored `bits`, a u32, stand for.
Val integer_of(const SmallIntegers& integers, Val bits) {
  const auto signed_byte = [](Val word) { return kernel::bitcast(word << 24, DType::i32) >> 24; };
  if (integers.is_signed) return signed_byte(bits);
  if (integers.levels.empty())
    return integers.zero == 0 ? kernel::bitcast(bits, DType::i32)
                              : kernel::bitcast(bits, DType::i32) - integers.zero;
  // The table is four constants of four bytes, so that a lookup needs no memory.
  std::array<std::uint32_t, 4> words{};
  for (std::size_t i = 0; i < integers.levels.size(); ++i)
    words.at(i / 4) |= static_cast<std::uint32_t>(integers.levels[i] & 0xff) << (i % 4 * 8);
  Val word = bits.builder().integer(DType::u32, words[0]);
  for (std::size_t i = 1; 4 * i < integers.levels.size(); ++i)
    word = kernel::select(bits < 4 * i, word, words.at(i));
  return signed_byte(word >> ((bits & 3) << 3));
}

}  // namespace

Val BlockReader::joined_fields(const std::vector<BitField>& fields, const Dim& number, std::uint32_t ones,
                               Fetch fetch) const {
  std::optional<Val> all;
  for (const BitField& field : fields) {
    const Val applies = code_.all_nonnegative(
        field.count == 0 ? Shape() : Shape{number - field.first, field.first + field.count - 1 - number});
    const std::optional<std::int64_t> is_known = code_.constant_of(applies);
    if (is_known == 0) continue;

    Val bits = fetch(field, field.byte_of(number));
    const Dim shift = field.shift_of(number);
    if (!shift.is_constant()) {
      bits = bits >> convert(code_.value(shift), DType::u32) << field.place;
    } else if (const std::int64_t down = shift.value() - field.place; down != 0) {
      bits = down > 0 ? bits >> down : bits << -down;
    }
    if (field.bits < 8) bits = bits & ((((1U << field.bits) - 1) << field.place) * ones);
    if (!is_known) bits = kernel::select(applies, bits, 0);
    all = all ? *all | bits : bits;
  }
  return *all;
}

Val BlockReader::factor(const BlockFactor& factor, const Dim& group) const {
  if (!factor.is_stored()) return code_.real(DType::f32, factor.unit);
  const int size = traits(factor.dtype).bytes;
  const Val bits = load_(factor.start, size, 0, size);
  Val real = is_narrow(factor.dtype) ? widen(convert(bits, kernel::stored_dtype(factor.dtype)), factor.dtype)
                                     : kernel::bitcast(bits, factor.dtype);
  if (factor.unit != 1) real = real * factor.unit;
  if (factor.multipliers.fields.empty()) return real;
  const Val multiplier = joined_fields(
      factor.multipliers.fields, group, 1,
      [&](const BitField& field, const Dim& byte) { return load_(byte + field.start, 1, 0, 1); });
  return real * convert(integer_of(factor.multipliers, multiplier), DType::f32);
}

Val BlockReader::word(const Dim& number) const {
  return joined_fields(mapped(format_.values.fields, as_packed), number * values_per_word, 0x01010101,
                       [&](const BitField& field, const Dim& byte) {
                         return load_(byte + field.start, values_per_word, 0, values_per_word);
                       });
}

Val BlockReader::weight(const Dim& element, bool is_packed) const {
  const Dim group = element / format_.group;
  const Val scale = factor(format_.scale, group);
  if (!format_.is_quantized()) return scale;
  const Val bits = joined_fields(is_packed ? mapped(format_.values.fields, as_packed) : format_.values.fields,
                                 element, 1, [&](const BitField& field, const Dim& byte) {
                                   return load_(byte / values_per_word * values_per_word + field.start,
                                                values_per_word, byte % values_per_word, 1);
                                 });
  const Val value = convert(integer_of(format_.values, bits), DType::f32);
  return format_.offset ? multiply_add(value, scale, factor(*format_.offset, group)) : value * scale;
}

}  // namespace ingot::ops
