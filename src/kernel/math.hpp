// Elementary functions of f32 and f64, as vector arithmetic with no library calls. NaN and infinities give
// what C's functions give.
#pragma once

#include "kernel/val.hpp"

namespace ingot::kernel {

Val exp(Val x);
Val log(Val x);
Val tanh(Val x);
Val erf(Val x);
/// 1 / (1 + exp(-x)).
Val sigmoid(Val x);
/// Of floats, as C's `pow`. Of integers, by squaring, and 0 for a negative exponent unless the base is ±1.
Val pow(Val base, Val exponent);

}  // namespace ingot::kernel
