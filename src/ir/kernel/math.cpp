// The exponential, the logarithm and powers. Each uses range reduction by a power of two, and then a minimax
// polynomial of the reduced argument. The fits minimise the relative error of the result.
#include "ir/kernel/math.hpp"

#include <limits>
#include <numbers>

#include "ir/kernel/floats.hpp"

namespace ingot::kernel {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// ln 2 in two parts, for Cody-Waite reduction. `high` has so few bits that its product with an exponent is
/// exact.
struct Ln2 {
  double high;
  double low;
};
constexpr Ln2 single_ln2{0x1.63p-1, -0.00021219444005469057};
constexpr Ln2 double_ln2{0x1.62e42feep-1, 1.9082149292705877e-10};

/// Computes e^x in f32 as 2^(n - 1) * 2 e^r, where x = n ln 2 + r. Halving the scale lets n reach 128, and
/// makes the scale 0 at the lower clamp, so overflow and underflow need no test and no subnormal ever arises.
Val single_exp(Val argument) {
  // Adding this rounds to an integer n, and leaves the exponent field of 2^(n - 1) in the lowest bits.
  constexpr double rounder = 0x1.8p23 + 126;
  const Val x = clamp(argument, -87.3, 89.0);
  const Val rounded = multiply_add(x, std::numbers::log2e, rounder);
  const Val n = rounded - rounder;
  const Val r = multiply_add(n, -single_ln2.low, multiply_add(n, -single_ln2.high, x));
  const Val scale = bitcast(bitcast(rounded, DType::u32) << 23, DType::f32);
  // Degree 5 on |r| <= ln(2) / 2.
  return scale * polynomial(r, {2, 1.9999994, 0.99998295, 0.333353, 0.083796315, 0.016578967});
}

/// Returns 2^n for an integer-valued f64 in [-1022, 1023].
Val power_of_two(Val n) { return bitcast(bitcast(n + (0x1.8p52 + 1023), DType::u64) << 52, DType::f64); }

/// Computes e^(high + low) in f64.
Val double_exp(Val high, Val low) {
  constexpr double least = -746;
  const Val x = clamp(high, least, 710);
  const Val n = round(x * std::numbers::log2e);
  const DoubleDouble r = extended_sum(x - n * double_ln2.high, low - n * double_ln2.low);
  // (e^r - 1 - r) / r^2: degree 9 on |r| <= ln(2) / 2.
  const Val higher_terms =
      polynomial(r.high, {0.5000000000000011, 0.1666666666666646, 0.04166666666652852, 0.00833333333347278,
                          0.0013888888943812587, 0.00019841269542065257, 2.4801493029881893e-05,
                          2.755756130775592e-06, 2.763025150980718e-07, 2.5006548851696967e-08});
  const DoubleDouble linear_terms = extended_sum(r.high, 1);
  const Val significand = linear_terms.high + multiply_add(r.high * r.high, higher_terms,
                                                           linear_terms.low + r.low * linear_terms.high);
  // Applying 2^n as two factors lets the result reach the subnormals and infinity.
  const Val half = floor(n * 0.5);
  return significand * power_of_two(half) * select(high < least, 0, power_of_two(n - half));
}

// The logarithm of a significand m is 2 s + s z (2/3 + z tail(z)), where s = (m - 1) / (m + 1) and z = s^2.

/// Evaluates tail(z), a polynomial of degree 6 fitted on [0, 0.02944].
Val double_log_tail(Val z) {
  return polynomial(z, {0.40000000000002256, 0.28571428570099583, 0.222222225199233, 0.18181784366998657,
                        0.15386757339427345, 0.1325681751648674, 0.1319633112416223});
}

/// Computes the logarithm of a positive, finite f64 as a double-double, because `pow` magnifies its error by
/// up to 745.
DoubleDouble extended_log(Val x) {
  const auto [m, exponent] = decompose(x);
  const DoubleDouble s = (m - 1) / extended_sum(m, 1);
  const DoubleDouble z = s * s;
  constexpr double rest_of_two_thirds = 3.700743415417188e-17;
  const DoubleDouble series =
      extended_sum(multiply_add(z.high, double_log_tail(z.high), rest_of_two_thirds), 2.0 / 3);
  return extended_sum(exponent * double_ln2.high, exponent * double_ln2.low) +
         (DoubleDouble{s.high * 2, s.low * 2} + s * z * series);
}

/// Computes exp(exponent * log(base)) for a positive, finite base.
Val positive_power(Val base, Val exponent) {
  // The exponent is clamped to 2^70, beyond which every base but 1 overflows or underflows.
  const Val y = convert(clamp(exponent, -0x1p70, 0x1p70), DType::f64);
  if (base.dtype() == DType::f32) return convert(exp(y * log(convert(base, DType::f64))), DType::f32);
  const DoubleDouble logarithm = extended_log(base);
  const DoubleDouble product = extended_product(y, logarithm.high);
  // The low part is clamped. It exceeds the clamp only where the result overflows or underflows anyway.
  return double_exp(product.high, clamp(multiply_add(y, logarithm.low, product.low), -0x1p-30, 0x1p-30));
}

Val float_power(Val base, Val exponent) {
  const Val abs_base = abs(base);
  const Val is_finite_nonzero = (abs_base > 0) & (abs_base < infinity);
  const Val limit = select(is_nan(exponent), exponent, select(exponent < 0, 1 / abs_base, abs_base));
  const Val magnitude = select(is_finite_nonzero, positive_power(abs_base, exponent), limit);

  const Val is_whole = floor(exponent) == exponent;
  const Val is_odd = is_whole & (floor(exponent * 0.5) != exponent * 0.5);
  const Val power = select(is_odd, with_sign_of(base, magnitude), magnitude);
  const Val is_complex = is_finite_nonzero & (base < 0) & ~is_whole;
  return select((exponent == 0) | (base == 1), 1, select(is_complex, not_a_number, power));
}

Val integer_power(Val base, Val exponent) {
  Val power = select((exponent & 1) == 0, 1, base);
  Val square = base;
  for (int bit = 1; bit < 8 * size_of(base.dtype()); ++bit) {
    square = square * square;
    power = select(((exponent >> bit) & 1) == 0, power, power * square);
  }
  return is_signed_integer(base.dtype()) ? select((exponent < 0) & (abs(base) != 1), 0, power) : power;
}

}  // namespace

Val exp(Val x) { return x.dtype() == DType::f32 ? single_exp(x) : double_exp(x, 0); }

Val log(Val x) {
  const bool is_single = x.dtype() == DType::f32;
  const auto [m, exponent] = decompose(x);
  const Val f = m - 1;
  const Val s = f / (f + 2);
  const Val z = s * s;
  // The polynomial for f32 has degree 2, and is fitted on [0, 0.02944].
  const Val series = is_single ? polynomial(z, {0.66666776, 0.39977583, 0.29870808})
                               : multiply_add(z, double_log_tail(z), 2.0 / 3);
  // 2 s is f - s f, and f is exact.
  const Ln2 ln2 = is_single ? single_ln2 : double_ln2;
  const Val correction = multiply_add(s, z * series - f, exponent * ln2.low);
  const Val ordinary = multiply_add(exponent, ln2.high, f + correction);
  return select(x == 0, -infinity, select(x < 0, not_a_number, select(x < infinity, ordinary, x)));
}

Val expm1(Val x) {
  const int terms = x.dtype() == DType::f32 ? 9 : 17;
  const Val higher_terms = series(x, terms, [](int k) { return 1 / factorial(k + 2); });
  return select(x == 0, x, select(abs(x) < 1, multiply_add(x * x, higher_terms, x), exp(x) - 1));
}

Val log1p(Val x) {
  // A first-order term corrects for the rounding error of `x + 1`.
  const Val sum = x + 1;
  const Val correction = select((sum > 0) & (sum < infinity), (x - (sum - 1)) / sum, 0);
  return select(x == 0, x, log(sum) + correction);
}

Val pow(Val base, Val exponent) {
  return is_float(base.dtype()) ? float_power(base, exponent) : integer_power(base, exponent);
}

}  // namespace ingot::kernel
