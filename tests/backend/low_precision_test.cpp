// The interpreter computes these programs in floats, as they are written. Scales are powers of two, so that
// nothing rounds before a `quantize` does, and compiled code must give the very same integers.
#include <cmath>

#include "harness.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/transposed_conv.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/quantization.hpp"
#include "ir/ops/reductions.hpp"
#include "random_parts.hpp"

namespace ingot::testing {
namespace {

using namespace ops;
using enum DType;

/// Words stay small enough for f32 to sum their products exactly.
std::pair<std::int64_t, std::int64_t> range_of(DType code) {
  if (size_of(code) == 2) return code == i16 ? std::pair(-300, 300) : std::pair(32500, 33100);
  return {static_cast<std::int64_t>(lowest_value(code)), static_cast<std::int64_t>(highest_value(code))};
}

Term random_integers(Trial& trial, const Shape& shape, DType code, bool is_constant) {
  const auto [low, high] = range_of(code);
  return is_constant ? trial.weight(*to_integers(shape), code, low, high)
                     : trial.input(shape, code, low, high);
}

Term powers_of_two(Trial& trial, const Integers& shape, int exponent) {
  const auto values = mapped(count_from(0, product(to_shape(shape)).value()), [&](std::int64_t) {
    return std::ldexp(1.0, exponent + static_cast<int>(trial.between(0, 1)));
  });
  return constant(trial.builder(), Tensor::of_reals(f32, shape, values));
}

Term zero_points(Trial& trial, const Integers& shape, DType code) {
  const auto [low, high] = range_of(code);
  const std::int64_t usual = trial.coin() && low < 0 ? 0 : (low + high + 1) / 2;
  return trial.coin() ? trial.weight(shape, code, usual, usual) : trial.weight(shape, code, low, high);
}

DType activation_code(Trial& trial) { return trial.one_of<DType>({u8, u8, u8, i8, i16, u16}); }

Term activation(Trial& trial, const Shape& shape) {
  const DType code = activation_code(trial);
  const Term zero =
      trial.between(0, 3) == 0 ? random_integers(trial, {}, code, false) : zero_points(trial, {}, code);
  return dequantize(random_integers(trial, shape, code, false), powers_of_two(trial, {}, -7), zero);
}

/// By tensor or by column, and sometimes stored transposed, as importers give them.
Term weights(Trial& trial, const Integers& shape) {
  const DType code = trial.one_of<DType>({i8, i8, i8, u8, i4, i16});
  const Integers parameters = trial.coin() ? Integers{shape.back()} : Integers();
  const Integers order = shuffled_axes(trial, std::ssize(shape));
  const DType accumulator = trial.one_of<DType>({i32, i32, i32, i32, i16, i64, f32});
  return transpose(dequantize(random_integers(trial, to_shape(permuted(shape, order)), code, true),
                              powers_of_two(trial, parameters, -7), zero_points(trial, parameters, code),
                              {.axis = inverse(order).back()}, accumulator),
                   inverse(order));
}

Term quantized(Trial& trial, Term y) {
  const DType code = activation_code(trial);
  return quantize(y, powers_of_two(trial, {}, -5), zero_points(trial, {}, code), {}, true,
                  {trial.one_of<std::string>({"even", "even", "even", "away", "up", "down"})});
}

Term through_integers(Trial& trial, Term y) {
  const Term made = quantized(trial, y);
  return dequantize(made, made.operand(1), made.operand(2));
}

/// A bias of whole or half steps, a residual and a clamp, each of which may be left out.
Term with_integer_epilogue(Trial& trial, Term y) {
  if (trial.coin())
    y = y + cast(trial.weight({y.dim(-1).value()}, i32, -4000, 4000), f32) *
                std::ldexp(1.0, trial.coin() ? -12 : -15);
  if (trial.coin() && to_integers(y.shape())) y = y + activation(trial, y.shape());
  if (trial.coin()) y = relu(y);
  if (trial.coin()) y = minimum(y, scalar_like(y, 1.5));
  return y;
}

TEST_P(OnEachTarget, IntegerMatMul) {
  for_trials(12, [](Trial& trial) {
    trial.vary_dots();
    const std::int64_t depth = trial.awkward(129);
    const Term x = activation(trial, joined(random_shape(trial, trial.between(1, 2), 17), {depth}));
    const Term y = with_integer_epilogue(trial, matmul(x, weights(trial, {depth, trial.awkward(129)})));
    trial.expect_agreement({trial.coin() ? y : quantized(trial, y)});
  });
}

TEST_P(OnEachTarget, IntegerMatMulOfInputsWithAScaleForEachRow) {
  for_trials(4, [](Trial& trial) {
    trial.vary_dots();
    const std::int64_t rows = trial.awkward(17);
    const std::int64_t depth = trial.awkward(65);
    const Term x = dequantize(random_integers(trial, {2, rows, depth}, u8, false),
                              powers_of_two(trial, {2, rows, 1}, -7),
                              random_integers(trial, {2, rows, 1}, u8, false), {2, depth});
    trial.expect_agreement(
        {matmul(x, activation(trial, {2, depth, trial.maybe_symbolic(trial.awkward(65))}))});
  });
}

TEST_P(OnEachTarget, ExtremeProductsNeitherSaturateNorLoseBits) {
  for_trials(3, [](Trial& trial) {
    trial.vary_dots();
    const auto whole = [&](Term x) {
      return dequantize(x, scalar_of(x.builder(), 1, i32), scalar_like(x, 0));
    };
    const Term x = trial.input({7, trial.maybe_symbolic(1031)}, u8, 254, 255);
    trial.expect_agreement({matmul(whole(x), whole(trial.weight({1031, 33}, i8, -128, -127)))});
  });
}

TEST_P(OnEachTarget, AProductThatMightOverflowSumsInFloats) {
  for_trials(1, [](Trial& trial) {
    const auto real = [&](Term x) { return dequantize(x, powers_of_two(trial, {}, -12), scalar_like(x, 0)); };
    const Term x = real(trial.input({3, 1024}, i16, 32000, 32767));
    trial.expect_agreement({matmul(x, real(trial.weight({1024, 5}, i8, 120, 127)))});
  });
}

TEST_P(OnEachTarget, IntegerConvolution) {
  for_trials(12, [](Trial& trial) {
    trial.vary_dots();
    const Slide slide = random_slide(trial);
    const std::int64_t groups = trial.one_of<std::int64_t>({1, 1, 1, 2, 12, 17});
    const std::int64_t channels = groups == 17 ? 1 : trial.awkward(17 / groups);
    const std::int64_t columns = groups == 17 ? 1 : trial.awkward(65 / groups);
    const Term x =
        activation(trial, joined(joined({trial.between(1, 2)}, slide.extents), {groups * channels}));
    const Term y =
        conv(x, weights(trial, joined(slide.size, {channels, groups * columns})), slide.window, groups);
    trial.expect_agreement({quantized(trial, with_integer_epilogue(trial, y))});
  });
}

TEST_P(OnEachTarget, IntegerTransposedConvolution) {
  for_trials(2, [](Trial& trial) {
    const std::int64_t taps = trial.between(2, 4);
    const std::int64_t channels = trial.awkward(9);
    const Term x = activation(trial, {1, 5, channels});
    const Term y =
        transposed_conv(x, weights(trial, {taps, channels, trial.awkward(17)}), {{2}, {1}, {1}, {0}}, 1, {8});
    trial.expect_agreement({y});
  });
}

TEST_P(OnEachTarget, IntegerRegions) {
  for_trials(5, [](Trial& trial) {
    trial.vary_dots();
    const Window same{{1, 1}, {1, 1}, {1, 1}, {1, 1}};
    const Window pointwise{{1, 1}, {1, 1}, {0, 0}, {0, 0}};
    Term y = activation(trial, {1, trial.between(9, 20), trial.maybe_symbolic(11), trial.awkward(17)});
    for (int stage = 0; stage < 4; ++stage) {
      const std::int64_t channels = y.dim(-1).value();
      switch (trial.between(0, 5)) {
        case 0: y = relu(max_pool(y, {3, 3}, same)); break;
        case 1: y = sum_pool(y, {3, 3}, same) * 0.125; break;
        case 2: y = concat({y, relu(y)}, 3); break;
        case 3: y = conv(y, weights(trial, {3, 3, 1, channels}), same, channels); break;
        default: y = conv(y, weights(trial, {1, 1, channels, trial.awkward(33)}), pointwise);
      }
      const Term made = quantize(y, powers_of_two(trial, {}, -5), zero_points(trial, {}, u8));
      y = dequantize(made, made.operand(1), made.operand(2));
    }
    trial.expect_agreement({through_integers(trial, y)});
  });
}

TEST_P(OnEachTarget, WeightsThatAreDecoded) {
  for_trials(10, [](Trial& trial) {
    const DType code = trial.one_of<DType>({i8, u8, i4, i4, u4, u4, u2});
    const std::int64_t depth = trial.coin() ? 32 * trial.between(1, 9) : trial.awkward(257);
    const std::int64_t columns = trial.awkward(257);
    const std::int64_t block = trial.one_of<std::int64_t>({0, 3, 16, 32, 32});
    const Integers parameters =
        block == 0 ? Integers{columns} : Integers{(depth + block - 1) / block, columns};
    const Term scales = trial.coin() ? trial.weight(parameters) * 0.01 : powers_of_two(trial, parameters, -7);
    const Term w = dequantize(random_integers(trial, {depth, columns}, code, true), scales,
                              zero_points(trial, parameters, code), {block == 0 ? 1 : 0, block});
    const Term x = trial.input({trial.maybe_symbolic(trial.coin() ? 1 : trial.awkward(33)), depth});
    trial.expect_agreement({with_epilogue(trial, matmul(x, w))});
  });
}

// Equal terms round the same way, so one accumulator for the whole depth would be off by about 4e-4. Only a
// CPU decodes weights.
TEST_P(OnEachTarget, ADeepRowOfDecodedWeightsIsSummedInBlocks) {
  for (const std::int64_t axis : {0, 1}) {
    for_trials(1, 0, [&](Trial& trial) {
      const Integers shape{40000, 5};
      const Integers parameters{shape[axis]};
      const Tensor scales = Tensor::of_reals(f32, parameters, std::vector<double>(shape[axis], 0.125));
      const Term w = dequantize(trial.weight(shape, i8, 1, 1), constant(trial.builder(), scales),
                                trial.weight(parameters, i8, 0, 0), {axis, 0});
      const Term x = trial.input(Tensor::of_reals(f32, {1, shape[0]}, std::vector<double>(shape[0], 0.1)));
      trial.expect_agreement({matmul(x, w)});
    });
  }
}

TEST_P(OnEachTarget, ScalesFollowQuantizedValuesThroughSlicesAndReshapes) {
  for_trials(3, [](Trial& trial) {
    Terms results;
    for (const std::int64_t block_size : {0, 2, 3}) {
      const Integers shape{3, 4, 6};
      const std::int64_t axis = trial.between(0, 2);
      Integers parameters = block_size == 0 ? Integers{shape[axis]} : shape;
      if (block_size != 0) parameters[axis] = (shape[axis] + block_size - 1) / block_size;
      const Term x =
          dequantize(random_integers(trial, to_shape(shape), u8, false), powers_of_two(trial, parameters, -7),
                     zero_points(trial, parameters, u8), {axis, block_size});
      results.push_back(slice(x, trial.between(0, 2), 1, 2));
      results.push_back(
          reshape(x, trial.one_of<Shape>({{12, 6}, {3, 24}, {3, 4, 2, 3}, {1, 3, 4, 6}, {6, 12}})));
    }
    trial.expect_agreement(results);
  });
}

TEST_P(OnEachTarget, ConvolutionByWeightsThatAreDecoded) {
  for_trials(3, [](Trial& trial) {
    const Slide slide = random_slide(trial);
    const std::int64_t channels = trial.awkward(16);
    const Term w = weights(trial, joined(slide.size, {channels, trial.awkward(65)}));
    trial.expect_agreement({conv(image(trial, slide, channels), w, slide.window)});
  });
}

/// Has blocks along the last axis but one, of a size that may divide neither that axis nor a word.
Term weights_in_blocks(Trial& trial, const Integers& shape) {
  const DType code = trial.one_of<DType>({i8, u8, i4, u4, u2});
  const auto block = trial.one_of<std::int64_t>({1, 2, 8, 16, 24, 32, 512});
  Integers parameters = shape;
  parameters.end()[-2] = (shape.end()[-2] + block - 1) / block;
  return dequantize(random_integers(trial, to_shape(shape), code, true), trial.weight(parameters) * 0.01,
                    zero_points(trial, parameters, code), {std::ssize(shape) - 2, block});
}

TEST_P(OnEachTarget, FiltersAndStacksOfMatricesInBlocks) {
  for_trials(4, 1, [](Trial& trial) {
    const Slide slide = random_slide(trial);
    const auto channels = trial.one_of<std::int64_t>({5, 16, 48});
    const Term filter = weights_in_blocks(trial, joined(slide.size, {channels, trial.awkward(65)}));
    const Term pixels = trial.input(to_shape(joined(joined({3}, slide.size), {channels})));
    const Integers ones(slide.size.size(), 1);
    const Window whole{ones, ones, Shape(ones.size(), 0), Shape(ones.size(), 0)};
    const Term rows = trial.input({2, trial.awkward(9), channels});
    trial.expect_agreement({conv(image(trial, slide, channels), filter, slide.window),
                            conv(pixels, filter, whole),
                            matmul(rows, weights_in_blocks(trial, {2, channels, trial.awkward(33)}))});
  });
}

// The depth is cut into slices that end inside a word, and the last panel is short.
TEST_P(OnEachTarget, ADeepFilterIsDecodedInSlices) {
  for_trials(1, 0, [](Trial& trial) {
    const Window unpadded{{1, 1}, {1, 1}, {0, 0}, {0, 0}};
    trial.expect_agreement({conv(trial.input({1, 4, 5, 1027}), weights(trial, {3, 3, 1027, 19}), unpadded)});
  });
}

TEST_P(OnEachTarget, AChainDecodesItsFilters) {
  for_trials(1, 0, [](Trial& trial) {
    const Window pointwise{{1, 1}, {1, 1}, {0, 0}, {0, 0}};
    const Term wide = relu(conv(trial.input({1, 96, 96, 3}), weights(trial, {1, 1, 3, 72}), pointwise));
    trial.expect_agreement({conv(wide, weights(trial, {1, 1, 72, 5}), {{4, 4}, {1, 1}, {0, 0}, {0, 0}})});
  });
}

TEST_P(OnEachTarget, QuantizedTables) {
  for_trials(3, [](Trial& trial) {
    const auto granularity = trial.one_of<Granularity>({{0, 0}, {1, 0}, {1, 16}});
    const Integers parameters =
        granularity.block_size != 0 ? Integers{19, 3} : Integers{granularity.axis == 0 ? 19 : 40};
    const Term table =
        dequantize(random_integers(trial, {19, 40}, i8, true), powers_of_two(trial, parameters, -7),
                   zero_points(trial, parameters, i8), granularity);
    trial.expect_agreement({gather(table, trial.input({2, trial.maybe_symbolic(5)}, i64), 0)});
  });
}

TEST_P(OnEachTarget, ProductsInBf16) {
  for_trials(6, [](Trial& trial) {
    trial.allow_rounding();
    const Slide slide = random_slide(trial);
    const std::int64_t channels = trial.awkward(33);
    const Term x = relu(image(trial, slide, channels));
    const Term y = conv(x, trial.weight(joined(slide.size, {channels, trial.awkward(33)})), slide.window);
    trial.expect_agreement({matmul(y, trial.weight({y.dim(-1).value(), trial.awkward(65)})), x + 1});
  });
}

TEST_P(OnEachTarget, PlanesBecomePixelsOfOneWord) {
  for_trials(4, [](Trial& trial) {
    const Term planes =
        trial.input({trial.between(2, 3), trial.maybe_symbolic(3), trial.maybe_symbolic(trial.awkward(49))});
    const Term pixels = move_axis(trial.coin() ? quantized(trial, planes) : cast(planes, bf16), 0, 2);
    trial.expect_agreement({pad(pixels, {1, 2, 0}, {0, 1, 4 - planes.dim(0)}, scalar_like(pixels, 7))});
  });
}

TEST_P(OnEachTarget, ALastLaneIsStoredAtItsOwnWidth) {
  for_trials(1, [](Trial& trial) {
    const Term x = trial.input({33}, i32);
    trial.expect_agreement({cast(x, i8), cast(x, i16)});
  });
}

}  // namespace
}  // namespace ingot::testing
