// Bit-exact fixed-point arithmetic, as gemmlowp and the formats for small devices specify it.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings::fixed_point {

/// Returns `x - zero` in i32, for a scalar zero point. It is a `dequantize`, so that a product of two such
/// values reaches the integer kernels.
Term centred(Term x, Term zero);

/// Clamps `x` to the range of an integer dtype that is no wider than its own, and casts it to that.
Term saturate(Term x, DType dtype);

/// Returns `x / 2^count`, with ties rounded up. It cannot overflow.
Term rounding_shift(Term x, Term count);

enum class Rounds : std::uint8_t {
  once,   ///< ties go up
  twice,  ///< past a shift of 31: to 31 bits with ties up, and then the rest with ties away from zero
};

/// Returns `x * multiplier / 2^shift` in i64, which must hold the product. The shift is from 1 to 62. All
/// three are integers of any dtype, and broadcast.
Term scale(Term x, Term multiplier, Term shift, Rounds rounds = Rounds::once);

/// Returns `x * factor` in i64, as gemmlowp computes it: the factor is rounded to 31 bits, and the product
/// is rounded twice.
Term rescale(Term x, double factor);

/// Returns how many bits an integer has after its leading zeros.
Term bit_length(Term x);

/// Looks each byte up in a table of 256 entries, the first of which is for the least value.
Term look_up(Term table, Term x);
/// Looks each i16 up in a table of 513 entries, interpolating linearly. The i32 result has 7 fraction bits.
Term interpolate(Term table, Term x);

}  // namespace ingot::lowerings::fixed_point
