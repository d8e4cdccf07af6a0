// Large kernels in every tiling and precision, with whole vectors and partial ones. These matter most to a
// GPU's thread blocks, so a device gets more of their trials than of the others.
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "random_parts.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

/// Most often a multiple of the widest vector.
std::int64_t extent(Trial& trial, std::int64_t most) {
  const auto unit = trial.one_of<std::int64_t>({8, 8, 8, 4, 2, 1});
  return unit * trial.between(1, most / unit);
}

DType random_float(Trial& trial) {
  trial.allow_rounding();
  return trial.one_of<DType>({DType::f32, DType::f32, DType::f32, DType::f32, DType::f16, DType::bf16});
}

/// An input that a kernel of its own makes, so that it can be stored in fewer bits.
Term computed(Term x) { return x - reduce(minimizing, x * 0, {x.rank() - 1}); }

TEST_P(OnEachTarget, TilesOfProducts) {
  for_trials(2, 10, [](Trial& trial) {
    const DType dtype = trial.between(0, 5) == 0 ? trial.one_of<DType>({DType::f64, DType::i8, DType::i64})
                                                 : random_float(trial);
    const std::int64_t depth = extent(trial, 300);
    Term x = trial.input({trial.between(1, 2), trial.maybe_symbolic(trial.between(4, 90)), depth + 8}, dtype);
    // A view may start between two vectors.
    x = slice(trial.coin() ? computed(x) : x, 2, trial.one_of<std::int64_t>({0, 8, 2, 3}), depth);
    trial.expect_agreement(
        {with_epilogue(trial, matmul(x, trial.weight({depth, extent(trial, 140)}, dtype)))});
  });
}

TEST_P(OnEachTarget, TilesOfConvolutions) {
  for_trials(2, 6, [](Trial& trial) {
    const DType dtype = random_float(trial);
    const Slide slide = random_slide(trial);
    const std::int64_t groups = trial.one_of<std::int64_t>({1, 1, 2});
    const std::int64_t channels = extent(trial, 32);
    const Term weights = trial.weight(joined(slide.size, {channels, groups * extent(trial, 72)}), dtype);
    const Term x = computed(image(trial, slide, groups * channels, dtype));
    trial.expect_agreement({with_epilogue(trial, conv(x, weights, slide.window, groups))});
  });
}

TEST_P(OnEachTarget, ProductsThatReadAnInputInPlace) {
  for_trials(12, 2, [](Trial& trial) {
    using enum DType;
    const auto dtype = trial.one_of<DType>({f32, f32, f32, f16, bf16, f64, i32});
    const bool is_deep = trial.between(0, 7) == 0;
    const Dim depth = trial.maybe_symbolic(is_deep ? trial.between(8200, 8500) : trial.awkward(521));
    const Dim columns = trial.maybe_symbolic(trial.awkward(is_deep ? 17 : 257));
    // A symbolic number of rows is typically 1, so it may be more than a block holds.
    const Dim rows = trial.coin() ? Dim(trial.between(1, 8))
                                  : with_typical_size(trial.symbolic(trial.awkward(is_deep ? 3 : 49)), 1);
    const Shape batch(trial.between(0, 1), 2);
    const Shape own = trial.coin() ? batch : Shape();
    const Term weights = trial.coin() ? trial.input(joined(own, {depth, columns}), dtype)
                                      : move_axis(trial.input(joined(own, {columns, depth}), dtype),
                                                  std::ssize(own), std::ssize(own) + 1);
    const Term y = matmul(trial.input(joined(batch, {rows, depth}), dtype), weights);
    trial.expect_agreement({is_deep ? y : with_epilogue(trial, y)});
  });
}

TEST_P(OnEachTarget, ResidualBlocksOfNarrowFloats) {
  for_trials(3, 1, [](Trial& trial) {
    trial.allow_rounding();
    const DType dtype = trial.coin() ? DType::f16 : DType::bf16;
    const std::int64_t channels = trial.awkward(33);
    const auto layer = [&](Term x, std::int64_t size, std::int64_t groups) {
      const Window same{{1, 1}, {1, 1}, Shape(2, size / 2), Shape(2, size / 2)};
      const Term weights = trial.weight({size, size, channels / groups, channels}, dtype);
      return conv(x, weights, same, groups) * 0.25 + trial.weight({channels}, dtype);
    };
    const Term x = trial.input({1, trial.maybe_symbolic(trial.between(5, 17)), 13, channels}, dtype);
    const Term stem = max_pool(relu(layer(x, 3, 1)), {2, 2}, {{1, 1}, {1, 1}, Shape(2, 0), Shape(2, 1)});
    const Term sum = stem + layer(relu(layer(layer(stem, 1, 1), 3, channels)), 1, 1);
    // The sum is read both in f32, by the last layer, and in its own dtype, as a result.
    trial.expect_agreement({sum, with_epilogue(trial, layer(sum, 3, 1))});
  });
}

TEST_P(OnEachTarget, AttentionInSeveralBlocks) {
  for_trials(2, 8, [](Trial& trial) {
    const DType dtype = random_float(trial);
    const Shape sizes{trial.maybe_symbolic(trial.between(1, 80)), trial.maybe_symbolic(trial.between(1, 150)),
                      extent(trial, 72), extent(trial, trial.coin() ? 64 : 128)};
    trial.expect_agreement({with_epilogue(trial, random_attention(trial, sizes, dtype))});
  });
}

TEST_P(OnEachTarget, LongSumsForFewResults) {
  for_trials(2, 4, [](Trial& trial) {
    const DType dtype = random_float(trial);
    const std::int64_t depth = trial.between(16, 700);
    const Term images =
        trial.input({2, trial.maybe_symbolic(trial.between(4, 30)), 7, extent(trial, 40)}, dtype);
    trial.expect_agreement({with_epilogue(trial, matmul(trial.input({trial.between(1, 3), depth}, dtype),
                                                        trial.weight({depth, extent(trial, 99)}, dtype))),
                            reduce(trial.coin() ? summing : maximizing, images, {1, 2})});
  });
}

TEST_P(OnEachTarget, ProductsOfSeveralBlocks) {
  for_trials(4, 2, [](Trial& trial) {
    const DType dtype = random_float(trial);
    const std::int64_t depth = trial.between(8200, 9300);
    const Term x = trial.input({trial.maybe_symbolic(trial.one_of<std::int64_t>({1, 5, 14})), depth}, dtype);
    trial.expect_agreement(
        {with_epilogue(trial, matmul(x, trial.weight({depth, extent(trial, 24)}, dtype)) * 0.03)});
  });
}

TEST_P(OnEachTarget, RowsInRegistersAndInLoops) {
  for_trials(2, 6, [](Trial& trial) {
    const DType dtype = trial.one_of<DType>({DType::f32, DType::f32, DType::f16, DType::f64});
    const Term x =
        trial.input({3, trial.maybe_symbolic(extent(trial, trial.coin() ? 900 : 5000))}, dtype) * 5;
    trial.expect_agreement({with_epilogue(trial, trial.coin() ? softmax(x, 1) : layer_norm(x, 1, 1e-2))});
  });
}

TEST_P(OnEachTarget, ACheckFailsInAThreadBlock) {
  for (const std::int64_t highest : {4, 9}) {
    for_trials(1, [&](Trial& trial) {
      const Term y =
          layer_norm(gather(trial.weight({5, 96}), trial.input({20}, DType::i64, 0, highest), 0), 1, 1e-2);
      highest < 5 ? trial.expect_agreement({y}) : trial.expect_failure({y}, "an index is out of range");
    });
  }
}

// A table of symbolic length may be empty, and then has no row for a thread to go on with.
TEST_P(OnEachTarget, ACheckedLookupJoinsEveryScheduleOfThreadBlocks) {
  using Anchor = std::function<Term(Trial&, Term)>;
  const std::vector<Anchor> anchors{
      [](Trial& /*trial*/, Term x) { return attention({}, x, x, x); },
      [](Trial& trial, Term x) { return matmul(x, trial.weight({16, 16})); },
      [](Trial& /*trial*/, Term x) { return layer_norm(x, 2, 1e-2); },
      [](Trial& /*trial*/, Term x) { return reduce(summing, x, {1}); },
  };
  for (const Anchor& anchor : anchors) {
    for (const std::int64_t rows : {5, 3, 0}) {
      for_trials(1, [&](Trial& trial) {
        const Term table = trial.input({trial.symbolic(rows), 16});
        const auto look_up = [&](const Dim& count) {
          return gather(table, trial.input({2, count}, DType::i64, 0, 4), 0);
        };
        const Term anchored = anchor(trial, look_up(70));
        const Term y = anchored + look_up(anchored.dim(1));
        rows == 5 ? trial.expect_agreement({y}) : trial.expect_failure({y}, "an index is out of range");
      });
    }
  }
}

TEST_P(OnEachTarget, NarrowBuffersAreSharedByTheirViews) {
  for_trials(1, 3, [](Trial& trial) {
    trial.allow_rounding();
    const auto layer = [&](Term x, std::int64_t columns) {
      return tanh(matmul(x, trial.weight({x.dim(1).value(), columns})) * 0.25);
    };
    const Term x = trial.input({trial.maybe_symbolic(9), 16});
    const Term hidden = layer(x, 24);
    const Term both = concat({layer(hidden, 8), layer(hidden, 16)}, 1);
    trial.expect_agreement({layer(both, 24) + hidden, trial.coin() ? both : x});
  });
}

}  // namespace
}  // namespace ingot::testing
