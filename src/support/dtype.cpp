#include "support/dtype.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

using enum DTypeKind;

constexpr std::array<DTypeTraits, 13> all_dtypes{{
    {DType::boolean, "bool", boolean, 1},
    {DType::i8, "i8", signed_integer, 1},
    {DType::i16, "i16", signed_integer, 2},
    {DType::i32, "i32", signed_integer, 4},
    {DType::i64, "i64", signed_integer, 8},
    {DType::u8, "u8", unsigned_integer, 1},
    {DType::u16, "u16", unsigned_integer, 2},
    {DType::u32, "u32", unsigned_integer, 4},
    {DType::u64, "u64", unsigned_integer, 8},
    {DType::f16, "f16", floating, 2, 5, 10},
    {DType::bf16, "bf16", floating, 2, 8, 7},
    {DType::f32, "f32", floating, 4, 8, 23},
    {DType::f64, "f64", floating, 8, 11, 52},
}};

}  // namespace

const DTypeTraits& traits(DType dtype) { return all_dtypes.at(static_cast<std::size_t>(dtype) - 1); }

std::string to_string(DType dtype) { return std::string(traits(dtype).name); }

std::optional<DType> dtype_named(std::string_view name) {
  for (const DTypeTraits& entry : all_dtypes) {
    if (entry.name == name) return entry.dtype;
  }
  return std::nullopt;
}

DType integer_dtype(int bytes, bool is_signed) {
  for (const DTypeTraits& entry : all_dtypes) {
    if (entry.bytes == bytes && entry.kind == (is_signed ? signed_integer : unsigned_integer)) {
      return entry.dtype;
    }
  }
  broken("no integer has that size");
}

double decode_narrow_float(DType dtype, std::uint32_t bits) {
  const DTypeTraits& format = traits(dtype);
  const int top_exponent = (1 << format.exponent_bits) - 1;
  const int exponent = static_cast<int>(bits >> format.fraction_bits) & top_exponent;
  const std::uint32_t hidden_bit = 1U << format.fraction_bits;
  const std::uint32_t fraction = bits & (hidden_bit - 1);
  const double sign = (bits >> (format.exponent_bits + format.fraction_bits)) != 0 ? -1 : 1;
  if (exponent == top_exponent) {
    return fraction == 0 ? sign * std::numeric_limits<double>::infinity()
                         : std::numeric_limits<double>::quiet_NaN();
  }
  return sign * std::ldexp(exponent == 0 ? fraction : fraction | hidden_bit,
                           std::max(exponent, 1) - (top_exponent / 2) - format.fraction_bits);
}

std::uint32_t encode_narrow_float(DType dtype, double value) {
  const DTypeTraits& format = traits(dtype);
  const int top_exponent = (1 << format.exponent_bits) - 1;
  const std::uint32_t infinity = top_exponent << format.fraction_bits;
  if (std::isnan(value)) return infinity | (1U << (format.fraction_bits - 1));

  const std::uint32_t sign = std::signbit(value) ? 1U << (format.exponent_bits + format.fraction_bits) : 0;
  if (std::isinf(value)) return sign | infinity;
  const int least_exponent = 1 - (top_exponent / 2);
  const int exponent = std::max(std::ilogb(value), least_exponent);
  // The hidden bit, and any carry out of rounding, add to the exponent field.
  const double significand = std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  const double bits = std::ldexp(exponent - least_exponent, format.fraction_bits) + significand;
  return sign | static_cast<std::uint32_t>(std::min<double>(bits, infinity));
}

}  // namespace ingot
