#include "ir/kernel/math.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "lanewise.hpp"

namespace ingot::kernel {
namespace {

constexpr int samples = 20000;

template <class T>
constexpr DType dtype_of = sizeof(T) == 4 ? DType::f32 : DType::f64;

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0,
                        Limits::denorm_min(),
                        Limits::min(),
                        0.5,
                        1,
                        2,
                        2.5,
                        3,
                        1e4,
                        0x1p24 - 1,
                        3e38,
                        Limits::max(),
                        Limits::infinity(),
                        Limits::quiet_NaN()};
  return joined(values, mapped(values, [](T x) { return -x; }));
}

/// Special values, random bits, and numbers spread evenly within each of several distances from 0.
template <class T>
std::vector<T> arguments() {
  std::mt19937_64 random(1);
  std::vector<T> values = special_values<T>();
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  for (int i = 0; i < samples; ++i) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(random())));
    for (const double reach : {1, 4, 10, 105, 750, 2'000'000}) {
      values.push_back(static_cast<T>(std::uniform_real_distribution(-reach, reach)(random)));
    }
  }
  return values;
}

/// Returns the error in units in the last place. A rounded result of 0, infinity or NaN must match exactly.
template <class T>
double error_of(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(actual))
    return std::isnan(rounded) == std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(rounded) != std::signbit(actual)) return INFINITY;
  if (rounded == 0 || std::isinf(rounded)) return actual == rounded ? 0 : INFINITY;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

/// Returns the largest error over `arguments`. A result whose magnitude is below `flushed` may be 0.
template <class T>
double worst_error(Val (*function)(Val), long double (*reference)(long double), double flushed = 0) {
  const std::vector<T> x = arguments<T>();
  const auto y = lanewise<T>(dtype_of<T>, dtype_of<T>, [&](Val value, Val) { return function(value); }, x, x);
  double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double exact = reference(x[i]);
    if (y[i] != 0 || !(std::abs(exact) < flushed)) worst = std::max(worst, error_of(y[i], exact));
  }
  return worst;
}

template <class T>
double worst_power_error() {
  std::vector<T> bases;
  std::vector<T> exponents;
  for (const T base : special_values<T>()) {
    for (const T exponent : special_values<T>()) {
      bases.push_back(base);
      exponents.push_back(exponent);
    }
  }
  // Exponents that spread the results over the whole range, and beyond it.
  std::mt19937_64 random(2);
  const double reach = 1.1 * std::numeric_limits<T>::max_exponent;
  for (const T base : arguments<T>()) {
    const double exponent = std::uniform_real_distribution(-reach, reach)(random) / std::log2(std::abs(base));
    bases.push_back(base);
    exponents.push_back(static_cast<T>(base < 0 ? std::round(exponent) : exponent));
  }
  const auto powers = lanewise<T>(dtype_of<T>, dtype_of<T>, &pow, bases, exponents);
  double worst = 0;
  for (std::size_t i = 0; i < powers.size(); ++i) {
    worst = std::max(worst, error_of(powers[i], powl(bases[i], exponents[i])));
  }
  return worst;
}

template <class T>
void expect_exact_remainders() {
  std::vector<T> dividends = part(arguments<T>(), 0, 2000);
  std::vector<T> divisors(dividends.rbegin(), dividends.rend());
  for (const T divisor : special_values<T>()) {
    dividends = joined(dividends, special_values<T>());
    divisors.resize(dividends.size(), divisor);
  }
  const auto rests = lanewise<T>(dtype_of<T>, dtype_of<T>, &float_remainder, dividends, divisors);
  for (std::size_t i = 0; i < rests.size(); ++i) {
    ASSERT_EQ(error_of(rests[i], fmodl(dividends[i], divisors[i])), 0) << dividends[i] << ", " << divisors[i];
  }
}

long double exact_sigmoid(long double x) { return 1 / (1 + std::exp(-x)); }

TEST(Math, KeepsItsBoundsInF32) {
  EXPECT_LT(worst_error<float>(exp, expl, 1.7e-38), 3);
  EXPECT_LT(worst_error<float>(log, logl), 1.5);
  EXPECT_LT(worst_error<float>(expm1, expm1l), 4);
  EXPECT_LT(worst_error<float>(log1p, log1pl), 2);
  EXPECT_LT(worst_error<float>(sin, sinl), 2.5);
  EXPECT_LT(worst_error<float>(cos, cosl), 2.5);
  EXPECT_LT(worst_error<float>(atan, atanl), 3);
  EXPECT_LT(worst_error<float>(tanh, tanhl), 7);
  EXPECT_LT(worst_error<float>(erf, erfl), 8);
  EXPECT_LT(worst_error<float>(sigmoid, exact_sigmoid, 3e-39), 4);
  EXPECT_LT(worst_power_error<float>(), 0.51);
}

TEST(Math, KeepsItsBoundsInF64) {
  EXPECT_LT(worst_error<double>(exp, expl), 1);
  EXPECT_LT(worst_error<double>(log, logl), 1.5);
  EXPECT_LT(worst_error<double>(expm1, expm1l), 4);
  EXPECT_LT(worst_error<double>(log1p, log1pl), 2);
  EXPECT_LT(worst_error<double>(sin, sinl), 2.5);
  EXPECT_LT(worst_error<double>(cos, cosl), 2.5);
  EXPECT_LT(worst_error<double>(atan, atanl), 3);
  EXPECT_LT(worst_error<double>(tanh, tanhl), 2);
  EXPECT_LT(worst_error<double>(erf, erfl), 2);
  EXPECT_LT(worst_error<double>(sigmoid, exact_sigmoid, 6e-309), 3);
  EXPECT_LT(worst_power_error<double>(), 2);
}

TEST(Math, RemaindersAreExact) {
  expect_exact_remainders<float>();
  expect_exact_remainders<double>();
}

TEST(Math, ReachesItsLimitsExactly) {
  const std::vector<float> x{-INFINITY, -3e38, -1e4, 0, 1e4, INFINITY};
  const auto apply = [&](Val (*function)(Val)) {
    return lanewise<float>(DType::f32, DType::f32, [&](Val value, Val) { return function(value); }, x, x);
  };
  EXPECT_EQ(apply(exp), (std::vector<float>{0, 0, 0, 1, INFINITY, INFINITY}));
  EXPECT_EQ(apply(tanh), (std::vector<float>{-1, -1, -1, 0, 1, 1}));
  EXPECT_EQ(apply(erf), (std::vector<float>{-1, -1, -1, 0, 1, 1}));
  EXPECT_EQ(apply(sigmoid), (std::vector<float>{0, 0, 0, 0.5, 1, 1}));
}

TEST(Math, SmallPowersAreExact) {
  EXPECT_EQ((lanewise<double, double>(DType::f64, DType::f64, &pow, {3, -2, 10, 49, 7}, {2, 5, 15, 0.5, 1})),
            (std::vector<double>{9, -32, 1e15, 7, 7}));
  EXPECT_EQ((lanewise<std::int64_t, std::int64_t>(DType::i64, DType::i64, &pow, {3, -2, 0, 2, -1, -1, 1, 2},
                                                  {39, 5, 0, -1, -3, -4, -9, 64})),
            (Integers{4052555153018976267, -32, 1, 0, -1, 1, 1, 0}));
}

}  // namespace
}  // namespace ingot::kernel
