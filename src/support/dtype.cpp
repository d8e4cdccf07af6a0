#include "support/dtype.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace ingot {
namespace {

using enum DTypeKind;

constexpr auto all_dtypes = std::to_array<DTypeTraits>({
    {DType::boolean, "bool", boolean, 1, 8},
    {DType::i8, "i8", signed_integer, 1, 8},
    {DType::i16, "i16", signed_integer, 2, 16},
    {DType::i32, "i32", signed_integer, 4, 32},
    {DType::i64, "i64", signed_integer, 8, 64},
    {DType::u8, "u8", unsigned_integer, 1, 8},
    {DType::u16, "u16", unsigned_integer, 2, 16},
    {DType::u32, "u32", unsigned_integer, 4, 32},
    {DType::u64, "u64", unsigned_integer, 8, 64},
    {DType::f16, "f16", floating, 2, 16, 5, 10},
    {DType::bf16, "bf16", floating, 2, 16, 8, 7},
    {DType::f32, "f32", floating, 4, 32, 8, 23},
    {DType::f64, "f64", floating, 8, 64, 11, 52},
    {DType::f8e4m3fn, "f8e4m3fn", floating, 1, 8, 4, 3, Specials::all_ones},
    {DType::f8e4m3fnuz, "f8e4m3fnuz", floating, 1, 8, 4, 3, Specials::negative_zero},
    {DType::f8e5m2, "f8e5m2", floating, 1, 8, 5, 2},
    {DType::f8e5m2fnuz, "f8e5m2fnuz", floating, 1, 8, 5, 2, Specials::negative_zero},
    {DType::f8e8m0, "f8e8m0", floating, 1, 8, 8, 0, Specials::all_ones},
    {DType::f6e2m3, "f6e2m3", floating, 1, 6, 2, 3, Specials::none},
    {DType::f6e3m2, "f6e3m2", floating, 1, 6, 3, 2, Specials::none},
    {DType::f4e2m1, "f4e2m1", floating, 1, 4, 2, 1, Specials::none},
    {DType::i4, "i4", signed_integer, 1, 4},
    {DType::u4, "u4", unsigned_integer, 1, 4},
    {DType::i2, "i2", signed_integer, 1, 2},
    {DType::u2, "u2", unsigned_integer, 1, 2},
});

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// f8e8m0 is the exponent field of an f32 and nothing else: it has no sign and no zero.
constexpr int exponent_bias = 127;
constexpr std::uint32_t exponent_nan = 255;

double decode_exponent(std::uint32_t bits) {
  return bits == exponent_nan ? not_a_number : std::ldexp(1.0, static_cast<int>(bits) - exponent_bias);
}

std::uint32_t encode_exponent(double value) {
  if (value <= 0 || !std::isfinite(value)) return exponent_nan;
  const int below = std::ilogb(value);
  const int nearest = value < std::ldexp(1.5, below) ? below : below + 1;
  return std::clamp<int>(nearest + exponent_bias, 0, exponent_nan);
}

double decode_float(const NarrowFloat& format, std::uint32_t bits) {
  const std::uint32_t magnitude = bits & ((1U << format.sign_bit) - 1);
  const double sign = bits == magnitude ? 1 : -1;
  if (format.specials == Specials::ieee && magnitude == format.overflow)
    return sign * std::numeric_limits<double>::infinity();
  if (magnitude > format.highest || (format.specials == Specials::negative_zero && bits == format.nan))
    return not_a_number;
  const auto exponent = static_cast<int>(magnitude >> format.fraction_bits);
  const std::uint32_t hidden_bit = 1U << format.fraction_bits;
  const std::uint32_t fraction = magnitude & (hidden_bit - 1);
  return sign * std::ldexp(exponent == 0 ? fraction : fraction | hidden_bit,
                           std::max(exponent, 1) - format.bias - format.fraction_bits);
}

std::uint32_t encode_float(const NarrowFloat& format, double value) {
  if (std::isnan(value)) return format.nan;
  const std::uint32_t sign = std::signbit(value) ? 1U << format.sign_bit : 0;
  if (std::isinf(value)) return sign | format.overflow;
  const int least_exponent = 1 - format.bias;
  const int exponent = std::max(std::ilogb(value), least_exponent);
  // The hidden bit, and any carry out of rounding, add to the exponent field.
  const double significand = std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  const double magnitude = std::ldexp(exponent - least_exponent, format.fraction_bits) + significand;
  if (magnitude == 0 && format.specials == Specials::negative_zero) return 0;
  return sign | static_cast<std::uint32_t>(std::min<double>(magnitude, format.overflow));
}

std::uint32_t highest_magnitude(const DTypeTraits& format) {
  const std::uint32_t all_ones = (1U << (format.bits - 1)) - 1;
  if (format.specials == Specials::ieee) return all_ones - (1U << format.fraction_bits);
  return format.specials == Specials::all_ones ? all_ones - 1 : all_ones;
}

std::uint32_t nan_bits(const DTypeTraits& format) {
  const std::uint32_t quiet = format.specials == Specials::ieee ? 1U << (format.fraction_bits - 1) : 0;
  return (highest_magnitude(format) + 1) | quiet;
}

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

DType arithmetic_dtype(DType dtype) {
  if (!is_narrow(dtype)) return dtype;
  return is_float(dtype) ? DType::f32 : integer_dtype(1, is_signed_integer(dtype));
}

double lowest_value(DType dtype) {
  if (dtype == DType::f8e8m0) return decode_exponent(0);
  if (is_float(dtype)) return -highest_value(dtype);
  return is_signed_integer(dtype) ? -std::ldexp(1.0, traits(dtype).bits - 1) : 0;
}

double highest_value(DType dtype) {
  if (dtype == DType::f8e8m0) return decode_exponent(exponent_nan - 1);
  if (is_narrow_float(dtype)) return decode_narrow(dtype, NarrowFloat(dtype).highest);
  if (is_integer(dtype)) return std::ldexp(1.0, traits(dtype).bits) - 1 + lowest_value(dtype);
  return with_native_type(dtype,
                          []<class T>(T) { return static_cast<double>(std::numeric_limits<T>::max()); });
}

NarrowFloat::NarrowFloat(DType dtype)
    : fraction_bits(traits(dtype).fraction_bits),
      sign_bit(traits(dtype).bits - 1),
      bias((1 << (traits(dtype).exponent_bits - 1)) -
           (traits(dtype).specials == Specials::negative_zero ? 0 : 1)),
      specials(traits(dtype).specials),
      highest(highest_magnitude(traits(dtype))),
      overflow(specials == Specials::none ? highest : highest + 1),
      nan(nan_bits(traits(dtype))) {}

double decode_narrow(DType dtype, std::uint32_t bits) {
  const std::uint32_t values = 1U << traits(dtype).bits;
  bits %= values;
  if (dtype == DType::f8e8m0) return decode_exponent(bits);
  if (is_float(dtype)) return decode_float(NarrowFloat(dtype), bits);
  return bits > highest_value(dtype) ? static_cast<double>(bits) - values : bits;
}

std::uint32_t encode_narrow(DType dtype, double value) {
  if (dtype == DType::f8e8m0) return encode_exponent(value);
  if (is_float(dtype)) return encode_float(NarrowFloat(dtype), value);
  return static_cast<std::int64_t>(value) & ((1 << traits(dtype).bits) - 1);
}

}  // namespace ingot
