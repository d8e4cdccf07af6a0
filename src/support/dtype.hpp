// The properties of each dtype, and scalar conversions for the narrow dtypes, which have no C++ type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ingot/dtype.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot {

enum class DTypeKind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

/// How a floating-point format encodes NaN and infinity.
enum class Specials : std::uint8_t {
  ieee,           ///< the highest exponent encodes the infinities and NaN
  all_ones,       ///< the all-ones magnitude is NaN; there is no infinity
  negative_zero,  ///< the bits of -0 are NaN, and the exponent bias is one higher
  none,
};

struct DTypeTraits {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  int bytes;
  int bits;  ///< a sub-byte value occupies the low bits of its byte, and the other bits are zero
  int exponent_bits = 0;
  int fraction_bits = 0;
  Specials specials = Specials::ieee;
};

const DTypeTraits& traits(DType dtype);
std::string to_string(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// Returns the integer dtype of that size and signedness.
DType integer_dtype(int bytes, bool is_signed);

inline std::int64_t size_of(DType dtype) { return traits(dtype).bytes; }
inline bool is_float(DType dtype) { return traits(dtype).kind == DTypeKind::floating; }
inline bool is_signed_integer(DType dtype) { return traits(dtype).kind == DTypeKind::signed_integer; }
inline bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }

/// Narrow dtypes are storage formats: arithmetic on them is done in f32, i8 or u8.
inline bool is_narrow_float(DType dtype) { return is_float(dtype) && size_of(dtype) < 4; }
inline bool is_narrow_integer(DType dtype) { return is_integer(dtype) && traits(dtype).bits < 8; }
inline bool is_narrow(DType dtype) { return is_narrow_float(dtype) || is_narrow_integer(dtype); }
DType arithmetic_dtype(DType dtype);

/// Return the least and the greatest finite value of a dtype, rounded to a double.
double lowest_value(DType dtype);
double highest_value(DType dtype);

/// Calls `function` with a zero of the C++ type that holds `dtype`, which is not narrow.
template <class Function>
decltype(auto) with_native_type(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::boolean: return function(bool{});
    case DType::i8: return function(std::int8_t{});
    case DType::i16: return function(std::int16_t{});
    case DType::i32: return function(std::int32_t{});
    case DType::i64: return function(std::int64_t{});
    case DType::u8: return function(std::uint8_t{});
    case DType::u16: return function(std::uint16_t{});
    case DType::u32: return function(std::uint32_t{});
    case DType::u64: return function(std::uint64_t{});
    case DType::f32: return function(float{});
    case DType::f64: return function(double{});
    default: broken("a narrow dtype has no native type");
  }
}

/// The bit layout of a signed narrow float (every one but f8e8m0). A magnitude is the bits below the sign.
struct NarrowFloat {
  explicit NarrowFloat(DType dtype);

  int fraction_bits;
  int sign_bit;
  int bias;
  Specials specials;
  std::uint32_t highest;   ///< the greatest finite magnitude
  std::uint32_t overflow;  ///< the encoding of greater values: infinity, or else NaN, or else `highest`
  std::uint32_t nan;       ///< the encoding of NaN; negative zero if the format has no NaN
};

/// Convert between a narrow dtype's bits and its value. Floats round to nearest, with ties to even (in
/// f8e8m0, ties round up), and integers wrap around.
double decode_narrow(DType dtype, std::uint32_t bits);
std::uint32_t encode_narrow(DType dtype, double value);

}  // namespace ingot
