// Elementary functions of f32 and f64, as vector arithmetic with no library calls. NaN and infinities are
// treated as in C's functions.
//
// The worst errors seen over 2.4 million arguments, with and without fused multiply-add, in units in the last
// place:
//
//          exp   log   tanh  erf   sigmoid  pow
//    f32   2.3   0.9   5.5   6.6   3.2      0.5
//    f64   0.8   0.9   1.4   1.4   2.3      0.8
//
// In f32, `exp` flushes a result below 1.7e-38 to 0, so that it never computes with subnormals. `sigmoid`
// returns 0 where `exp(-x)` overflows.
#pragma once

#include "ir/kernel/val.hpp"

namespace ingot::kernel {

Val exp(Val x);
Val log(Val x);
/// exp(x) - 1 and log(1 + x), which keep their precision near 0.
Val expm1(Val x);
Val log1p(Val x);
/// `sin` and `cos` are accurate for every finite argument, however large.
Val sin(Val x);
Val cos(Val x);
Val atan(Val x);
Val tanh(Val x);
Val erf(Val x);
/// 1 / (1 + exp(-x)).
Val sigmoid(Val x);
/// Floats follow C's `pow`. Integers use exponentiation by squaring, and a negative exponent yields 0 unless
/// the base is ±1.
Val pow(Val base, Val exponent);
/// Computes C's `fmod`, exactly.
Val float_remainder(Val dividend, Val divisor);

}  // namespace ingot::kernel
