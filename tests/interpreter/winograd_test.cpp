// The error bound of docs/numerics.md, for every transform that a convolution may get.
#include "ops/winograd.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "interpreter/interpreter.hpp"
#include "ops/elementwise.hpp"

namespace ingot {
namespace {

constexpr double bound = 1.5e-6;

Tensor gaussian(const Integers& shape, std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  const Integers places = count_from(0, product(to_shape(shape)).value());
  return Tensor::of_reals(DType::f32, shape, mapped(places, [&](std::int64_t) { return normal(random); }));
}

Tensor result_of(const graph::Operator& op, const std::vector<Tensor>& operands) {
  return interpreter::apply_operator(op.clone(), operands).front();
}

/// In the L2 norm, relative to the direct sum in f64.
double error_of(const Integers& window, const Integers& tile, std::int64_t groups = 1,
                std::int64_t dilation = 1) {
  constexpr std::int64_t channels = 64;
  constexpr std::int64_t outputs = 4;
  std::mt19937_64 random(window[0]);
  const Tensor x = gaussian({1, 13, 11, channels * groups}, random);
  const Tensor taps = gaussian({channels, window[0], window[1], outputs}, random);
  const Integers& strides = taps.strides();
  const Tensor weights =
      taps.view({window[0], window[1], channels, outputs}, {strides[1], strides[2], strides[0], 1});
  const ops::Conv direct({{1, 1}, {dilation, 1}, {window[0] / 2, 0}, {0, window[1] - 1}}, groups);

  const auto exact =
      result_of(direct, {result_of(ops::Cast(DType::f64), {x}), result_of(ops::Cast(DType::f64), {weights})})
          .reals();
  const auto tiled = result_of(ops::WinogradConv(direct, tile), {x, taps}).reals();
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error = std::hypot(error, tiled.at(i) - exact[i]);
    size = std::hypot(size, exact[i]);
  }
  return error / size;
}

TEST(Winograd, StaysWithinItsBound) {
  const std::vector<Integers> all_points{{4, 4}, {6, 6}, {4, 6}, {1, 6}, {4, 1}};
  for (const Integers& points : all_points) {
    for (const std::int64_t taps : {2, 3, 5}) {
      const Integers window =
          mapped(points, [&](std::int64_t count) { return std::clamp<std::int64_t>(count - 1, 1, taps); });
      const double error = error_of(window, {points[0] - window[0] + 1, points[1] - window[1] + 1});
      EXPECT_LT(error, bound) << to_string(points) << " points for " << to_string(window) << " taps";
    }
  }
}

TEST(Winograd, TakesGroupsAndDilation) { EXPECT_LT(error_of({3, 3}, {4, 2}, 2, 3), bound); }

}  // namespace
}  // namespace ingot
