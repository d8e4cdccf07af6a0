// Elementwise functions and activations that Graph IR lacks. Each computes in the dtype of its operands, so
// give a narrow float to `rounded_once`. The identities neither cancel nor overflow before the result does.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

/// Applies `formula` in the arithmetic dtype of `x`, such as f32 for bf16, and rounds the result back.
Term rounded_once(Term x, FunctionRef<Term(Term)> formula);

/// Returns -1, 0 or 1, and NaN for NaN.
Term sign(Term x);
/// Unlike `x < 0`, this is true of -0.
Term has_sign_bit(Term x);
/// Divides. If both operands are single dims, so is the quotient, and a run checks the divisor against 0.
Term divide_keeping_dims(Term x, Term y);
/// The remainder with the sign of the divisor, like Python's `%`.
Term floor_modulo(Term x, Term divisor);

Term tan(Term x);
Term asin(Term x);
Term acos(Term x);
/// The angle of the point (x, y), with C's results for zeros and infinities.
Term atan2(Term y, Term x);
Term sinh(Term x);
Term cosh(Term x);
Term asinh(Term x);
Term acosh(Term x);
Term atanh(Term x);

/// `clamp(x * slope + offset, 0, 1)`.
Term hard_sigmoid(Term x, double slope, double offset);
Term hard_swish(Term x);
Term leaky_relu(Term x, Term slope);
Term elu(Term x, double alpha);
Term softplus(Term x);
Term softsign(Term x);
Term mish(Term x);

}  // namespace ingot::lowerings
