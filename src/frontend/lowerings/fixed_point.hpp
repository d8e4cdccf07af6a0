// The exact integer arithmetic of formats for small devices, which has no counterpart in ONNX.
#pragma once

#include "frontend/lowerings/formulas.hpp"
#include "ir/ops/contraction/windows.hpp"

namespace ingot::fixed_point {

using graph::Term;

/// `x - zero` in i32, said so that a product of two such values reaches the integer kernels. The zero point
/// is a scalar.
Term centred(Term x, Term zero);

/// `x` within the range of an integer dtype that is no wider than its own, and then in that dtype.
Term saturate(Term x, DType dtype);

/// `x / 2^count`, with ties rounded up. It cannot overflow.
Term rounding_shift(Term x, Term count);

enum class Rounds : std::uint8_t {
  once,   ///< ties go up
  twice,  ///< past a shift of 31: to 31 bits with ties up, and then the rest with ties away from zero
};

/// `x * multiplier / 2^shift` in i64, which must hold the product. The shift is from 1 to 62. All three are
/// integers of any dtype, and broadcast.
Term scale(Term x, Term multiplier, Term shift, Rounds rounds = Rounds::once);

/// `x * factor` in i64, as TFLite's kernels compute it: the factor is rounded to 31 bits, and the product
/// twice.
Term rescale(Term x, double factor);

/// How many bits an integer has after its leading zeros.
Term bit_length(Term x);

/// The entry for each byte in a table of 256, which starts with that for the least.
Term look_up(Term table, Term x);
/// For each i16, the point on the line between two of 513 entries, as an i32 with 7 bits of fraction.
Term interpolate(Term table, Term x);

/// The window that stops `ceil(extent / stride)` times along each spatial axis of a channels-last image. An
/// odd pixel of padding comes after.
ops::Window same_window(Term x, const Shape& size, Integers strides, Integers dilations);

}  // namespace ingot::fixed_point
