// `sin`, `cos` and `atan` of math.hpp. Each reduces its argument, and evaluates a Taylor series of the
// reduced value. `sin` and `cos` use Payne-Hanek reduction, and a shorter one for arguments of ordinary size.
#include <array>
#include <numbers>
#include <span>

#include "ir/kernel/builder.hpp"
#include "ir/kernel/floats.hpp"
#include "ir/kernel/math.hpp"

namespace ingot::kernel {
namespace {

constexpr double right_angle = std::numbers::pi / 2;
/// The part of pi / 2 that `right_angle` loses to rounding.
constexpr double rest_of_right_angle = 6.123233995736766e-17;

/// 2 / pi in base 2^24, to as many digits as the greatest f64 needs. The greatest f32 needs eight.
constexpr std::array two_over_pi{
    0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163, 0xabdebb,
    0xc561b7, 0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5,
    0x2ebb44, 0x84e99c, 0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8,
    0x97ffde, 0x05980f, 0xef2f11, 0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d,
    0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7, 0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08};

/// The angle `quadrant * pi / 2 + rest`, where `quadrant` is known only modulo 4 and the size of `rest` is at
/// most pi / 4.
struct Angle {
  Val quadrant;
  Val rest;
};

Val modulo_four(Val x) { return multiply_add(round(x * 0.25), -4, x); }
double alternating(int k) { return k % 2 == 0 ? 1 : -1; }

// These two reductions multiply by 2 / pi a digit at a time. Each product is exact, and so is its reduction
// modulo 4, so no precision is lost however many of the leading bits cancel.

Angle reduce_single(Val x) {
  Val scaled = convert(x, DType::f64);
  Angle angle{0, 0};
  for (const int digit : std::span(two_over_pi).first(8)) {
    scaled = scaled * 0x1p-24;
    const Val sum = modulo_four(scaled * digit) + angle.rest;
    angle = {angle.quadrant + round(sum), sum - round(sum)};
  }
  return {convert(angle.quadrant, DType::f32), convert(angle.rest * right_angle, DType::f32)};
}

Angle reduce_double(Val x, std::span<const int> digits) {
  DoubleDouble scaled = halves(x);
  Angle angle{0, 0};
  Val rounding_error = 0;
  for (const int digit : digits) {
    scaled = {scaled.high * 0x1p-24, scaled.low * 0x1p-24};
    for (const Val half : {scaled.high, scaled.low}) {
      const DoubleDouble sum = extended_sum(modulo_four(half * digit), angle.rest);
      angle = {angle.quadrant + round(sum.high), sum.high - round(sum.high)};
      rounding_error = rounding_error + sum.low;
    }
  }
  const Val low = multiply_add(angle.rest, rest_of_right_angle, rounding_error * right_angle);
  return {angle.quadrant, multiply_add(angle.rest, right_angle, low)};
}

/// Cody-Waite reduction in f64. The first part of pi / 2 has 33 bits, so its product with `n` is exact.
Angle reduce_ordinary_single(Val x) {
  const Val wide = convert(x, DType::f64);
  const Val n = round(wide * (1 / right_angle));
  const Val rest = multiply_add(n, -6.077100506506192e-11, multiply_add(n, -0x1.921fb544p0, wide));
  return {convert(n, DType::f32), convert(rest, DType::f32)};
}

/// Runs the full reduction only if a lane needs it. No lane's result depends on its neighbours.
Angle reduce(Val x) {
  constexpr double greatest_ordinary = 0x1p20;
  constexpr std::size_t digits_for_ordinary = 6;
  const bool is_single = x.dtype() == DType::f32;
  const Angle ordinary = is_single ? reduce_ordinary_single(x)
                                   : reduce_double(x, std::span(two_over_pi).first(digits_for_ordinary));
  Builder& code = x.builder();
  const Variable quadrant = code.variable(ordinary.quadrant);
  const Variable rest = code.variable(ordinary.rest);
  // Reading the argument from a variable keeps the builder from hoisting the work out of the branch.
  const Variable argument = code.variable(x);
  const Val is_huge = abs(x) > greatest_ordinary;
  code.when(any(is_huge), [&] {
    const Angle full = is_single ? reduce_single(argument.get()) : reduce_double(argument.get(), two_over_pi);
    quadrant.set(select(is_huge, full.quadrant, ordinary.quadrant));
    rest.set(select(is_huge, full.rest, ordinary.rest));
  });
  return {quadrant.get(), rest.get()};
}

/// Computes sin(x + right_angles * pi / 2).
Val shifted_sine(Val x, int right_angles) {
  const bool is_single = x.dtype() == DType::f32;
  const Angle angle = reduce(x);
  const Val r = select(abs(x) < 0.75, x, angle.rest);
  const Val z = r * r;
  const int terms = is_single ? 5 : 8;
  const Val odd = series(z, terms, [](int k) { return -alternating(k) / factorial((2 * k) + 3); });
  const Val sine = select(r == 0, r, multiply_add(r * z, odd, r));
  const Val cosine = series(z, terms + 1, [](int k) { return alternating(k) / factorial(2 * k); });

  const Val quadrant = modulo_four(angle.quadrant + right_angles);
  const Val value = select(abs(quadrant) == 1, cosine, sine);
  return select((quadrant == 0) | (quadrant == 1), value, -value);
}

}  // namespace

Val sin(Val x) { return shifted_sine(x, 0); }
Val cos(Val x) { return shifted_sine(x, 1); }

Val atan(Val x) {
  // Measured from the nearest of 0, pi / 4 and pi / 2, the tangent is at most sqrt(2) - 1.
  const Val magnitude = abs(x);
  const Val is_flat = magnitude < std::numbers::sqrt2 - 1;
  const Val is_steep = magnitude > std::numbers::sqrt2 + 1;
  const Val t = select(is_flat, magnitude,
                       select(is_steep, -1, magnitude - 1) / select(is_steep, magnitude, magnitude + 1));
  const Val z = t * t;
  const int terms = x.dtype() == DType::f32 ? 8 : 20;
  const Val odd = series(z, terms, [](int k) { return -alternating(k) / ((2 * k) + 3); });
  const Val rest = multiply_add(t * z, odd, t);
  return with_sign_of(x,
                      select(is_flat, rest, select(is_steep, rest + right_angle, rest + (right_angle / 2))));
}

}  // namespace ingot::kernel
