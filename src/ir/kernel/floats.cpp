#include "ir/kernel/floats.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace ingot::kernel {
namespace {

Val bits_of(Val x) { return bitcast(x, integer_dtype(traits(x.dtype()).bytes, true)); }

template <class Float, class Bits>
Decomposition decompose_as(Val x) {
  using Limits = std::numeric_limits<Float>;
  constexpr int fraction_bits = Limits::digits - 1;
  const Val is_subnormal = x < Limits::min();
  const Val bits = bits_of(select(is_subnormal, x * std::ldexp(1.0, Limits::digits), x));
  const Val shift = (bits - std::bit_cast<Bits>(std::numbers::sqrt2_v<Float> / 2)) >> fraction_bits;
  const Val exponent = convert(convert(shift, DType::i32), x.dtype());
  return {bitcast(bits - (shift << fraction_bits), x.dtype()),
          select(is_subnormal, exponent - Limits::digits, exponent)};
}

}  // namespace

Val polynomial(Val x, std::initializer_list<double> coefficients) {
  return series(x, static_cast<int>(coefficients.size()), [&](int k) { return coefficients.begin()[k]; });
}

Val series(Val x, int terms, FunctionRef<double(int)> coefficient) {
  Val sum = coefficient(terms - 1);
  for (int k = terms - 2; k >= 0; --k) sum = multiply_add(x, sum, coefficient(k));
  return sum;
}

Val with_sign_of(Val x, Val magnitude) {
  const Val sign = bits_of(x) & (std::uint64_t{1} << ((8 * size_of(x.dtype())) - 1));
  return bitcast(bits_of(magnitude) | sign, x.dtype());
}

Decomposition decompose(Val x) {
  return x.dtype() == DType::f32 ? decompose_as<float, std::int32_t>(x)
                                 : decompose_as<double, std::int64_t>(x);
}

DoubleDouble halves(Val x) {
  const Val high = bitcast(bits_of(x) & -(std::int64_t{1} << 27), DType::f64);
  return {high, x - high};
}

DoubleDouble extended_sum(Val left, Val right) {
  const Val sum = left + right;
  const Val right_part = sum - left;
  return {sum, (left - (sum - right_part)) + (right - right_part)};
}

DoubleDouble extended_product(Val left, Val right) {
  const Val product = left * right;
  const DoubleDouble a = halves(left);
  const DoubleDouble b = halves(right);
  return {product, a.high * b.high - product + a.high * b.low + a.low * b.high + a.low * b.low};
}

DoubleDouble operator+(const DoubleDouble& left, const DoubleDouble& right) {
  const DoubleDouble sum = extended_sum(left.high, right.high);
  return {sum.high, sum.low + left.low + right.low};
}

DoubleDouble operator*(const DoubleDouble& left, const DoubleDouble& right) {
  const DoubleDouble product = extended_product(left.high, right.high);
  return {product.high, product.low + left.high * right.low + left.low * right.high};
}

DoubleDouble operator/(Val dividend, const DoubleDouble& divisor) {
  const Val quotient = dividend / divisor.high;
  const DoubleDouble back = extended_product(quotient, divisor.high);
  return {quotient, (dividend - back.high - back.low - quotient * divisor.low) / divisor.high};
}

}  // namespace ingot::kernel
