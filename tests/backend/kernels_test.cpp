#include "harness.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "random_parts.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

TEST_P(OnEachTarget, MatMulByWeights) {
  for_trials(14, [](Trial& trial) {
    const DType dtype = trial.one_of<DType>({DType::f32, DType::f32, DType::f32, DType::f64, DType::i32});
    const std::int64_t depth = trial.awkward(1031);
    const Shape rows = joined(random_shape(trial, trial.between(0, 1), 3), random_shape(trial, 1, 129));
    const Term x = trial.input(joined(rows, {depth}), dtype);
    trial.expect_agreement(
        {with_epilogue(trial, matmul(x, trial.weight({depth, trial.awkward(257)}, dtype)))});
  });
}

TEST_P(OnEachTarget, MatMulPicksTheVariantForItsRows) {
  for_trials(9, 9, [](Trial& trial) {
    const Dim rows = with_typical_size(trial.symbolic(trial.one_of<std::int64_t>({0, 1, 1, 2, 15, 16, 49})),
                                       trial.one_of<std::int64_t>({1, 2, 8, 512}));
    const std::int64_t depth = trial.awkward(1031);
    const Term x = trial.input({rows, depth});
    trial.expect_agreement({with_epilogue(trial, matmul(x, trial.weight({depth, trial.awkward(257)})))});
  });
}

TEST_P(OnEachTarget, MatMulOfInputs) {
  for_trials(12, [](Trial& trial) {
    const Shape batch = random_shape(trial, trial.between(0, 2), 3);
    const Shape sizes = random_shape(trial, 3, 65);
    const auto operand = [&](const Dim& rows, const Dim& columns) {
      const Shape own = mapped(batch, [&](const Dim& dim) { return trial.between(0, 3) == 0 ? 1 : dim; });
      if (trial.coin()) return trial.input(joined(own, {rows, columns}));
      return move_axis(trial.input(joined(own, {columns, rows})), std::ssize(own), std::ssize(own) + 1);
    };
    const Term left = operand(sizes[0], sizes[1]);
    trial.expect_agreement({with_epilogue(trial, matmul(left, operand(sizes[1], sizes[2])))});
  });
}

TEST_P(OnEachTarget, MatMulOfFewRowsByAnInput) {
  for_trials(6, [](Trial& trial) {
    const std::int64_t rows = trial.one_of<std::int64_t>({1, 1, 2, 5, 17});
    const std::int64_t depth = (8 * rows) + trial.awkward(65);
    const std::int64_t columns = (8 * rows) + trial.awkward(65);
    const Term weights = trial.between(0, 3) == 0 ? trial.input({depth, columns})
                                                  : move_axis(trial.input({columns, depth}), 0, 1);
    trial.expect_agreement({with_epilogue(trial, matmul(trial.input({1, rows, depth}), weights))});
  });
}

TEST_P(OnEachTarget, MatMulDoesNotOverwriteItsPackedOperand) {
  for_trials(1, [](Trial& trial) {
    const Term square = matmul(trial.input({96, 96}), trial.input({96, 96}) * 2);
    trial.expect_agreement({reduce(summing, matmul(square, square), {1})});
  });
}

TEST_P(OnEachTarget, MatMulOfOneRow) {
  for_trials(6, [](Trial& trial) {
    const std::int64_t depth = trial.awkward(257);
    const Term x = trial.input({trial.coin() ? trial.symbolic(1) : 1, depth});
    trial.expect_agreement({with_epilogue(trial, matmul(x, trial.weight({depth, trial.awkward(1031)})))});
  });
}

TEST_P(OnEachTarget, MatMulInSeveralBlocks) {
  for_trials(2, [](Trial& trial) {
    const Term x = trial.input({trial.maybe_symbolic(trial.between(270, 290)), 1100});
    trial.expect_agreement({with_epilogue(trial, matmul(x, trial.weight({1100, 131})))});
  });
}

TEST_P(OnEachTarget, DenseAndGroupedConvolution) {
  for_trials(18, [](Trial& trial) {
    const Slide slide = random_slide(trial);
    const std::int64_t groups = trial.one_of<std::int64_t>({1, 1, 1, 2, 3});
    const std::int64_t channels = trial.awkward(65 / groups);
    const Term weights = trial.weight(joined(slide.size, {channels, groups * trial.awkward(65 / groups)}));
    trial.expect_agreement(
        {with_epilogue(trial, conv(image(trial, slide, channels * groups), weights, slide.window, groups))});
  });
}

TEST_P(OnEachTarget, ConvolutionInNarrowGroups) {
  for_trials(3, [](Trial& trial) {
    const Slide slide = random_slide(trial);
    const std::int64_t channels = trial.between(1, 4);
    const Term weights =
        trial.weight(joined(slide.size, {channels, 12 * trial.one_of<std::int64_t>({2, 4, 8})}));
    trial.expect_agreement({conv(image(trial, slide, 12 * channels), weights, slide.window, 12)});
  });
}

TEST_P(OnEachTarget, ConvolutionThatWinogradMayTake) {
  for_trials(16, [](Trial& trial) {
    Slide slide = random_slide(trial);
    slide.window.strides = Integers(slide.size.size(), 1);
    const DType dtype = trial.one_of<DType>({DType::f32, DType::f32, DType::f32, DType::f64});
    const std::int64_t groups = trial.one_of<std::int64_t>({1, 1, 2, 5});
    const std::int64_t channels = trial.awkward(49 / groups);
    const Term weights =
        trial.weight(joined(slide.size, {channels, groups * trial.awkward(129 / groups)}), dtype);
    trial.expect_agreement({with_epilogue(
        trial, conv(image(trial, slide, groups * channels, dtype), weights, slide.window, groups))});
  });
}

/// A pointwise convolution, a depthwise one or a pool, which leaves an image of one pixel at least.
Term random_stage(Trial& trial, Term x) {
  const std::int64_t channels = x.dim(-1).value();
  const std::int64_t kind = trial.between(0, 3);
  const std::int64_t size = kind <= 1 ? 1 : trial.one_of<std::int64_t>({2, 3, 3, 5});
  const std::int64_t stride = trial.one_of<std::int64_t>({1, 1, 1, 2});
  const std::int64_t dilation = kind == 2 ? trial.between(1, 2) : 1;
  const std::int64_t before = trial.between(0, size - 1);
  const Window window{
      {stride, stride}, {dilation, 1}, Shape(2, before), {(size - 1) * dilation - before, size - 1 - before}};
  if (kind == 3) return max_pool(x, {size, size}, window);
  const Term y = kind == 2 ? conv(x, trial.weight({size, size, 1, channels}), window, channels)
                           : conv(x, trial.weight({1, 1, channels, trial.awkward(49)}), window);
  return trial.coin() ? relu(y + trial.weight({y.dim(-1).value()})) : y;
}

TEST_P(OnEachTarget, ChainsOfConvolutionsAndPools) {
  for_trials(12, [](Trial& trial) {
    const auto extent = [&] { return trial.maybe_symbolic(trial.between(9, 30)); };
    const Term x =
        trial.input({trial.maybe_symbolic(trial.between(1, 2)), extent(), extent(), trial.awkward(24)});
    Term y = x;
    for (std::int64_t stages = trial.between(2, 5); stages > 0; --stages) y = random_stage(trial, y);
    trial.expect_agreement({y.shape() == x.shape() ? y + x : with_epilogue(trial, y)});
  });
}

TEST_P(OnEachTarget, Attention) {
  for_trials(16, [](Trial& trial) {
    const DType dtype = trial.one_of<DType>({DType::f32, DType::f32, DType::f32, DType::f64});
    trial.expect_agreement(
        {with_epilogue(trial, random_attention(trial, random_shape(trial, 4, 65), dtype))});
  });
}

TEST_P(OnEachTarget, AttentionOverANarrowCache) {
  for_trials(2, 2, [](Trial& trial) {
    const DType narrow = trial.coin() ? DType::f16 : DType::bf16;
    const Dim keys = trial.maybe_symbolic(trial.awkward(65));
    const Terms operands{trial.input({2, trial.awkward(17), 32}), trial.input({2, keys, 32}, narrow),
                         trial.input({2, keys, 16}, narrow)};
    trial.expect_agreement({attention({}, operands[0], operands[1], operands[2])});
  });
}

TEST_P(OnEachTarget, AttentionOfOneQueryLeavesOneLaneOver) {
  for_trials(1, [](Trial& trial) {
    const Terms operands{trial.input({1, 33}), trial.input({33, 33}), trial.input({33, 33})};
    trial.expect_agreement({attention({}, operands[0], operands[1], operands[2])});
  });
}

TEST_P(OnEachTarget, DepthwiseConvolution) {
  for_trials(12, [](Trial& trial) {
    const Slide slide = random_slide(trial);
    const std::int64_t channels = trial.awkward(49);
    const Term weights = trial.weight(joined(slide.size, {1, channels}));
    trial.expect_agreement(
        {with_epilogue(trial, conv(image(trial, slide, channels), weights, slide.window, channels))});
  });
}

TEST_P(OnEachTarget, DepthwiseConvolutionOfASequence) {
  for_trials(2, [](Trial& trial) {
    const Term x = trial.input({2, trial.maybe_symbolic(40), 128});
    trial.expect_agreement({conv(x, trial.weight({17, 1, 128}), {{1}, {1}, {8}, {8}}, 128)});
  });
}

TEST_P(OnEachTarget, Pooling) {
  for_trials(12, [](Trial& trial) {
    const Slide slide = random_slide(trial);
    const DType dtype = trial.one_of<DType>({DType::f32, DType::f32, DType::i8, DType::f16});
    const Term x = image(trial, slide, trial.maybe_symbolic(trial.awkward(33)), dtype);
    trial.expect_agreement(
        {with_epilogue(trial, (trial.coin() ? max_pool : sum_pool)(x, slide.size, slide.window))});
  });
}

TEST_P(OnEachTarget, Reductions) {
  for_trials(24, [](Trial& trial) {
    const std::int64_t rank = trial.between(1, 4);
    const DType dtype = trial.one_of<DType>({DType::f32, DType::f32, DType::f64, DType::i64, DType::u8});
    Term x = trial.input(random_shape(trial, rank, rank == 1 ? 1031 : 130 / rank / rank), dtype);
    if (trial.coin()) x = transpose(x, shuffled_axes(trial, rank));
    const Integers axes = part(shuffled_axes(trial, rank), 0, trial.between(1, rank));
    const Term y = reduce(*trial.one_of<const Combiner*>({&summing, &maximizing, &minimizing, &multiplying}),
                          absolute(x), axes);
    trial.expect_agreement({trial.coin() ? x - y : y + 1});
  });
}

TEST_P(OnEachTarget, LongReductionsSplit) {
  for_trials(2, [](Trial& trial) {
    trial.expect_agreement({reduce(summing, absolute(trial.input({trial.between(1, 2), 70001})), {1})});
  });
}

TEST_P(OnEachTarget, SoftmaxAndLayerNorm) {
  for_trials(16, [](Trial& trial) {
    const std::int64_t rank = trial.between(1, 3);
    const Shape shape = joined(random_shape(trial, rank - 1, 9), random_shape(trial, 1, 257));
    const Term x = trial.input(shape) * 5 + trial.input({shape.back()});
    const std::int64_t axis = trial.between(0, rank - 1);
    trial.expect_agreement(
        {with_epilogue(trial, trial.coin() ? softmax(x, axis) : layer_norm(x, axis, 1e-2))});
  });
}

TEST_P(OnEachTarget, EveryFunctionOnEveryDType) {
  const std::vector<DType> dtypes{DType::boolean, DType::i8,  DType::i16, DType::i32, DType::i64,
                                  DType::u8,      DType::u16, DType::u32, DType::u64, DType::f16,
                                  DType::bf16,    DType::f32, DType::f64};
  std::size_t next = 0;
  for_trials(std::ssize(dtypes), [&](Trial& trial) {
    const DType dtype = dtypes[next++ % dtypes.size()];
    const Shape shape = random_shape(trial, 1, 65);
    const Terms operands{trial.input(shape, DType::boolean, 0, 1), trial.input(shape, dtype),
                         trial.input(shape, dtype, 1, 5)};
    Terms results{cast(cast(operands[2], trial.one_of(dtypes)), DType::f32)};
    for (const Function* function : all_functions) {
      if (function->signature.accepts(dtype))
        results.push_back((*function)(part(operands, 3 - function->arity(), 3)));
    }
    trial.expect_agreement(results);
  });
}

Term random_step(Trial& trial, const Terms& values) {
  const Term x = trial.one_of(values);
  const std::int64_t axis = trial.between(0, x.rank() - 1);
  Shape amounts(x.rank(), 0);
  amounts[axis] = trial.between(1, 3);
  Terms alike = values;
  std::erase_if(alike, [&](Term other) { return other.shape() != x.shape(); });
  const Term y = trial.one_of(alike);
  switch (trial.between(0, 12)) {
    case 0: return transpose(x, shuffled_axes(trial, x.rank()));
    case 1: return reshape(x, permuted(x.shape(), shuffled_axes(trial, x.rank())));
    case 2: return slice(x, axis, 0, ceil_divide(x.dim(axis), 2), 2);
    case 3: return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
    case 4: return pad(x, amounts, permuted(amounts, shuffled_axes(trial, x.rank())), scalar_like(x, 0.5));
    case 5: return concat({x, tanh(y)}, axis);
    case 6: return gather(x, trial.input({trial.awkward(9)}, DType::i64, -1, 0), axis);
    case 7: return x - reduce(maximizing, y, {axis});
    case 8: return ops::select(less(x, scalar_like(x, 2e4)), y, negate(x));
    case 9: return sigmoid(x) * y;
    case 10: return matmul(x, move_axis(y, x.rank() - 1, x.rank() - 2)) * 0.125;
    case 11: return slice(x, axis, x.dim(axis) / 2, x.dim(axis) - x.dim(axis) / 2);
    default: return x + y;
  }
}

TEST_P(OnEachTarget, RandomGraphsFuseAndShareMemory) {
  for_trials(24, [](Trial& trial) {
    const Shape shape = random_shape(trial, trial.between(2, 3), 17);
    Terms values{trial.input(shape), trial.input(shape)};
    for (std::int64_t steps = trial.between(3, 12); steps > 0; --steps) {
      values.push_back(
          random_step(trial, trial.coin() ? values : part(values, values.size() - 2, values.size())));
    }
    trial.expect_agreement({values.back(), trial.one_of(values)});
  });
}

TEST_P(OnEachTarget, UnprovedDimsBroadcastAtRunTime) {
  for_trials(6, [](Trial& trial) {
    const std::int64_t rows = trial.awkward(9);
    const std::int64_t columns = trial.awkward(33);
    const auto operand = [&] {
      return trial.input(
          {trial.symbolic(trial.coin() ? 1 : rows), trial.symbolic(trial.coin() ? 1 : columns)});
    };
    const Term x = operand();
    trial.expect_agreement({x * operand()});
  });
}

TEST_P(OnEachTarget, EmptyTensors) {
  for_trials(6, [](Trial& trial) {
    const Dim none = trial.coin() ? 0 : trial.symbolic(0);
    const Term x = trial.input({none, 5});
    const Term y = trial.input({3, none});
    trial.expect_agreement({exp(x), matmul(y, x), matmul(x, trial.weight({5, 4})), reduce(summing, y, {1}),
                            softmax(x, 1), concat({x, trial.input({2, 5})}, 0)});
  });
}

TEST_P(OnEachTarget, EmptyImagesAndSequences) {
  for_trials(2, [](Trial& trial) {
    const Dim none = trial.symbolic(0);
    const Window window{{1, 1}, {1, 1}, {1, 1}, {1, 1}};
    const Term images = conv(trial.input({none, 9, 9, 16}), trial.weight({3, 3, 16, 16}), window);
    const Term some = trial.input({2, 5, 4});
    const Term nothing = trial.input({2, none, 4});
    trial.expect_agreement({max_pool(max_pool(images, {3, 3}, window), {3, 3}, window),
                            attention({}, nothing, some, some), attention({}, some, nothing, nothing)});
  });
}

TEST_P(OnEachTarget, NanAndInfinityKeepTheirMeaning) {
  for_trials(1, [](Trial& trial) {
    const double infinity = std::numeric_limits<double>::infinity();
    const Term x = trial.input(
        Tensor::of_reals(DType::f32, {3, 3}, {1, std::nan(""), 3, -infinity, 0, 1, infinity, -2, 0}));
    trial.expect_agreement({relu(x), reduce(maximizing, x, {1}), reduce(minimizing, x, {0}), softmax(x, 1),
                            x * 0, max_pool(reshape(x, {1, 9, 1}), {2}, {{1}, {1}, {0}, {0}})});
  });
}

TEST_P(OnEachTarget, BadDataFailsTheCall) {
  for_trials(1, [](Trial& trial) {
    trial.expect_failure({gather(trial.input({5, 3}), trial.input({9}, DType::i32, 3, 7), 0)},
                         "an index is out of range");
  });
  for_trials(1, [](Trial& trial) {
    const Term x = trial.input({70}, DType::i32, -1, 1);
    trial.expect_failure({x / x}, "divided by zero");
  });
  for_trials(1, [](Trial& trial) {
    const Term x = trial.input({trial.symbolic(3)});
    trial.expect_failure({x + trial.input({4})}, "does not broadcast to [4] (n0 = 3)");
  });
}

}  // namespace
}  // namespace ingot::testing
