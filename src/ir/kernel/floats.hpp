// Building blocks of the elementary functions: polynomials, the fields of a float, and double-double
// arithmetic.
#pragma once

#include <initializer_list>

#include "ir/kernel/val.hpp"

namespace ingot::kernel {

/// Evaluates a polynomial by Horner's rule. The constant term comes first.
Val polynomial(Val x, std::initializer_list<double> coefficients);

/// Evaluates the polynomial of `terms` terms in which `coefficient(k)` multiplies the k-th power.
Val series(Val x, int terms, FunctionRef<double(int)> coefficient);
inline double factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }

/// A NaN passes through unchanged.
inline Val clamp(Val x, double low, double high) { return min(max(x, low), high); }

/// Returns `magnitude`, which must not be negative, with the sign of `x`, like `copysign`.
Val with_sign_of(Val x, Val magnitude);

/// `significand * 2^exponent`, both floats, with the significand in [sqrt(1/2), sqrt(2)).
struct Decomposition {
  Val significand;
  Val exponent;
};
/// Splits a number, which must be positive and finite, like `frexp`.
Decomposition decompose(Val x);

/// A double-double: the unevaluated sum of two f64 values, where `low` is tiny beside `high`. The arithmetic
/// here is accurate to about 75 bits.
struct DoubleDouble {
  Val high;
  Val low;
};

/// Splits an f64 into parts of 26 and 27 bits, so that products of such parts are exact or nearly so.
DoubleDouble halves(Val x);

/// Return a rounded result and its rounding error, by Knuth's TwoSum and Dekker's product. Neither needs a
/// fused multiply-add.
DoubleDouble extended_sum(Val left, Val right);
DoubleDouble extended_product(Val left, Val right);

DoubleDouble operator+(const DoubleDouble& left, const DoubleDouble& right);
DoubleDouble operator*(const DoubleDouble& left, const DoubleDouble& right);
DoubleDouble operator/(Val dividend, const DoubleDouble& divisor);

}  // namespace ingot::kernel
