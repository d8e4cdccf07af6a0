#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "ingot/dtype.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot {

enum class DTypeKind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

struct DTypeTraits {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  int bytes;
  int exponent_bits = 0;
  int fraction_bits = 0;
};

const DTypeTraits& traits(DType dtype);
std::string to_string(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// The integer dtype of that size.
DType integer_dtype(int bytes, bool is_signed);

inline std::int64_t size_of(DType dtype) { return traits(dtype).bytes; }
inline bool is_float(DType dtype) { return traits(dtype).kind == DTypeKind::floating; }
inline bool is_signed_integer(DType dtype) { return traits(dtype).kind == DTypeKind::signed_integer; }
inline bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }

/// Narrow floats are storage formats: arithmetic on them is done in f32.
inline bool is_narrow_float(DType dtype) { return is_float(dtype) && size_of(dtype) < 4; }
inline DType arithmetic_dtype(DType dtype) { return is_narrow_float(dtype) ? DType::f32 : dtype; }

/// Calls `function` with a zero of the C++ type that holds `dtype`, which is not a narrow float.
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
    default: broken("a narrow float has no native type");
  }
}

/// The value of a narrow float's bits, and the bits of the narrow float nearest to a value (ties to even).
double decode_narrow_float(DType dtype, std::uint32_t bits);
std::uint32_t encode_narrow_float(DType dtype, double value);

}  // namespace ingot
