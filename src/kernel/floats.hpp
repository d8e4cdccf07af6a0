// What the elementary functions are made of: polynomials, the fields of a float, and pairs of doubles.
#pragma once

#include <initializer_list>

#include "kernel/val.hpp"

namespace ingot::kernel {

/// By Horner's rule. The constant term comes first.
Val polynomial(Val x, std::initializer_list<double> coefficients);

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

/// A result, and what rounding took from it. Neither needs a fused multiply-add.
Extended extended_sum(Val left, Val right);
Extended extended_product(Val left, Val right);

Extended operator+(const Extended& left, const Extended& right);
Extended operator*(const Extended& left, const Extended& right);
Extended operator/(Val dividend, const Extended& divisor);

}  // namespace ingot::kernel
