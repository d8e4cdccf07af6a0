// Calls lowerings as an importer does, and interprets what they build. This program links no importer.
// The importers' suites test each lowering in breadth, against its format's reference.
#include <gmock/gmock.h>

#include <cmath>
#include <complex>
#include <numbers>
#include <random>

#include "frontend/lowerings/image/windows.hpp"
#include "frontend/lowerings/indexing/selection.hpp"
#include "frontend/lowerings/math/elementwise.hpp"
#include "frontend/lowerings/math/fourier.hpp"
#include "ir/interpreter/interpreter.hpp"

namespace ingot::lowerings {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;
using Reals = std::vector<double>;

/// A function under construction, with a value for each of its inputs.
struct Trial {
  graph::Function function;
  graph::Builder builder{*function.body};
  FreshSymbols symbols{function};
  std::vector<Tensor> inputs;

  Term input(const Tensor& value, const Shape& declared) {
    inputs.push_back(value);
    return builder.term(function.add_input(fmt::format("x{}", inputs.size()), {value.dtype(), declared}));
  }
  Term input(const Integers& shape, const Reals& values, DType dtype = DType::f64) {
    return input(Tensor::of_reals(dtype, shape, values), to_shape(shape));
  }
  Reals run(Term result) {
    function.output_names = {"y"};
    builder.yield({result});
    return interpreter::run(function, inputs).front().reals();
  }
};

/// The definition of the transform, for interleaved real and imaginary parts.
Reals direct_transform(const Reals& signal, bool is_inverse) {
  const std::size_t length = signal.size() / 2;
  const double step = (is_inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  Reals spectrum;
  for (std::size_t k = 0; k < length; ++k) {
    std::complex<double> sum;
    for (std::size_t j = 0; j < length; ++j)
      sum += std::complex(signal[2 * j], signal[(2 * j) + 1]) *
             std::polar(1.0, step * static_cast<double>(j * k % length));
    if (is_inverse) sum /= static_cast<double>(length);
    spectrum.insert(spectrum.end(), {sum.real(), sum.imag()});
  }
  return spectrum;
}

Reals noise(std::int64_t count) {
  std::mt19937 random(count);
  return mapped(count_from(0, count), [&](std::int64_t) { return std::normal_distribution()(random); });
}

TEST(Fourier, EveryAlgorithmMatchesTheDefinition) {
  // In turn: one matrix, Stockham's FFT, and a prime that takes Bluestein's algorithm.
  for (const std::int64_t length : {1, 7, 96, 521}) {
    for (const Dim& declared : {Dim(length), Dim::symbol("n")}) {
      for (const bool is_inverse : {false, true}) {
        SCOPED_TRACE(fmt::format("length {} declared as {}, inverse {}", length, declared, is_inverse));
        const Reals signal = noise(2 * length);
        Trial trial;
        const Term x = trial.input(Tensor::of_reals(DType::f64, {length, 2}, signal), {declared, 2});
        EXPECT_THAT(trial.run(fourier_transform(x, {.axis = 0, .is_inverse = is_inverse})),
                    Pointwise(DoubleNear(1e-10), direct_transform(signal, is_inverse)));
      }
    }
  }
}

TEST(Fourier, AOneSidedInverseRestoresARealSignal) {
  for (const std::int64_t length : {9, 10, 521, 2 * 521}) {
    const Reals signal = noise(length);
    Trial trial;
    const Term half = fourier_transform(trial.input({length, 1}, signal), {.axis = 0, .is_onesided = true});
    EXPECT_EQ(half.shape(), (Shape{(length / 2) + 1, 2}));
    const FourierTransform back{.axis = 0, .length = length, .is_inverse = true, .is_onesided = true};
    EXPECT_THAT(trial.run(fourier_transform(half, back)), Pointwise(DoubleNear(1e-10), signal));
  }
}

TEST(Atan2, MatchesCOnZerosAndInfinities) {
  const Reals values{0.0, -0.0, 0.5, -0.5, 3, -3, infinity, -infinity};
  Trial trial;
  const Term y = trial.input({8, 1}, values);
  const Reals angles = trial.run(atan2(y, trial.input({8}, values)));
  for (std::size_t i = 0; i < angles.size(); ++i) {
    const double expected = std::atan2(values[i / 8], values[i % 8]);
    EXPECT_NEAR(angles[i], expected, 1e-15) << i;
    EXPECT_EQ(std::signbit(angles[i]), std::signbit(expected)) << i;
  }
}

TEST(Atan2, HasItsGradientOnTheDiagonals) {
  Trial trial;
  const Term y = trial.input({2}, {2, -0.5});
  const Term x = trial.input({2}, {2, 0.5});
  const auto angle = [](const Terms& point) { return atan2(point[0], point[1]); };
  const Terms gradients = pull_back(trial.symbols, trial.input({2}, {1, 1}), angle, {y, x});
  EXPECT_THAT(trial.run(ops::concat(gradients, 0)), Pointwise(DoubleNear(1e-12), Reals{0.25, 1, -0.25, 1}));
}

TEST(Scatter, ANegativeCoordinateWrapsOnlyIfAllowed) {
  const auto scatter = [](bool wraps) {
    Trial trial;
    const Term data = trial.input({3}, {1, 2, 3});
    const Term points = trial.input({1, 1}, {-1}, DType::i64);
    return trial.run(scatter_points(data, points, trial.input({1}, {10}), Scattering::sum, wraps));
  };
  EXPECT_THAT(scatter(true), ElementsAre(1, 2, 13));
  EXPECT_THROW(scatter(false), interpreter::BadIndex);
}

TEST(Pool, TheOverhangOfCeilModeNeverCounts) {
  const auto average = [](bool counts_padding) {
    Trial trial;
    const Pooling pooling{.size = {3}, .window = {{2}, {1}, {1}, {1}}, .ceil_mode = true};
    return trial.run(average_pool(trial.input({1, 1, 4}, {6, 6, 6, 6}), pooling, counts_padding));
  };
  EXPECT_THAT(average(false), ElementsAre(6, 6, 6));
  EXPECT_THAT(average(true), ElementsAre(4, 6, 3));
}

}  // namespace
}  // namespace ingot::lowerings
