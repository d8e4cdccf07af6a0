// What the elementary functions are made of: polynomials, the fields of a float, and pairs of doubles.
#pragma once

#include <initializer_list>

#include "ir/kernel/val.hpp"

namespace ingot::kernel {

/// By Horner's rule. The constant term comes first.
Val polynomial(Val x, std::initializer_list<double> coefficients);

/// The polynomial of `terms` terms in which `coefficient(k)` multiplies the k-th power.
Val series(Val x, int terms, FunctionRef<double(int)> coefficient);
inline double factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }

/// Keeps NaN.
inline Val clamp(Val x, double low, double high) { return min(max(x, low), high); }

/// `magnitude`, which must not be negative, with the sign of `x`.
Val with_sign_of(Val x, Val magnitude);

/// `significand * 2^exponent`, both floats, with the significand in [sqrt(1/2), sqrt(2)).
struct Decomposition {
  Val significand;
  Val exponent;
};
/// Of a positive, finite number.
Decomposition decompose(Val x);

/// The sum of two f64 values, of which `low` is tiny beside `high`: a number of about 75 good bits.
struct Extended {
  Val high;
  Val low;
};

/// An f64 in two parts, of 26 and 27 bits: so short that products of such parts hardly round.
Extended halves(Val x);

/// A result, and what rounding took from it. Neither needs a fused multiply-add.
Extended extended_sum(Val left, Val right);
Extended extended_product(Val left, Val right);

Extended operator+(const Extended& left, const Extended& right);
Extended operator*(const Extended& left, const Extended& right);
Extended operator/(Val dividend, const Extended& divisor);

}  // namespace ingot::kernel
