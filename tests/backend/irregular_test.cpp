// The interpreter runs the same loop programs as compiled code, so these also hold each operator against a
// plain statement of what it means.
#include <numeric>

#include "harness.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/irregular/boxes.hpp"
#include "ir/ops/irregular/determinant.hpp"
#include "ir/ops/irregular/fourier.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

Shape random_rows(Trial& trial) {
  return mapped(count_from(0, trial.between(1, 3)),
                [&](std::int64_t) { return trial.maybe_symbolic(trial.awkward(20)); });
}

Integers random_integers(Trial& trial, std::int64_t count, std::int64_t low, std::int64_t high) {
  return mapped(count_from(0, count), [&](std::int64_t) { return trial.between(low, high); });
}

Term vector_of(Trial& trial, const Integers& values) {
  return constant(trial.builder(), Tensor::of_integers(DType::i64, {std::ssize(values)}, values));
}

Integers values_of(Term x) { return interpreter::evaluate_constant(x.value()).value().integers(); }

TEST_P(OnEachTarget, ArgsortIsAStableSort) {
  for_trials(6, 3, [](Trial& trial) {
    const bool descending = trial.coin();
    const Integers keys = random_integers(trial, trial.between(1, 100), -9, 9);
    Integers expected = count_from(0, std::ssize(keys));
    std::ranges::sort(expected, {},
                      [&](std::int64_t i) { return std::pair(descending ? -keys[i] : keys[i], i); });
    expected.resize(trial.between(1, std::ssize(keys)));
    EXPECT_EQ(values_of(argsort(vector_of(trial, keys), 0, std::ssize(expected), descending)), expected);

    const Term x = trial.input(random_rows(trial), trial.one_of<DType>({DType::f32, DType::f16, DType::i8}));
    const std::int64_t axis = trial.between(0, x.rank() - 1);
    trial.expect_agreement({argsort(x, axis, min(x.dim(axis), trial.between(1, 20)), descending)});
  });
}

TEST_P(OnEachTarget, LongRowsAreSelectedAndMasked) {
  for_trials(2, 1, [](Trial& trial) {
    const std::int64_t length = trial.between(200, 1200);
    const Term x = trial.input({2, trial.maybe_symbolic(length)});
    const Dim count = min(x.dim(1), trial.between(1, length / 3));
    trial.expect_agreement({argsort(x, 1, count, trial.coin()),
                            masked_argsort(x, less(x, scalar_like(x, 0)), 1, x.dim(1), trial.coin())});
  });
}

TEST_P(OnEachTarget, FourierTransformsAgree) {
  for_trials(2, 1, [](Trial& trial) {
    const Dim length = trial.maybe_symbolic(trial.one_of<std::int64_t>({1, 11, 24, 35, 64, 67}));
    const Term x = trial.input({trial.maybe_symbolic(trial.awkward(10)), length, trial.between(1, 2)});
    trial.expect_agreement({fourier(x, trial.coin() ? length : length / 2 + 1, trial.coin())});
  });
}

TEST_P(OnEachTarget, CumulateKeepsEveryTotal) {
  for_trials(6, 2, [](Trial& trial) {
    Integers values = random_integers(trial, trial.between(1, 40), -9, 9);
    const Integers totals = values_of(cumulate(summing, vector_of(trial, values), 0));
    std::partial_sum(values.begin(), values.end(), values.begin());
    EXPECT_EQ(totals, values);

    // The middle one can work in place.
    const Term x = trial.input(random_rows(trial));
    const Combiner& how = *trial.one_of<const Combiner*>({&summing, &multiplying, &log_adding});
    trial.expect_agreement({relu(cumulate(how, negate(x), trial.between(0, x.rank() - 1)))});
  });
}

TEST_P(OnEachTarget, ScatterAppliesUpdatesInOrder) {
  for_trials(8, 3, [](Trial& trial) {
    Integers data = random_integers(trial, 5, -9, 9);
    const Integers places = random_integers(trial, 8, -5, 4);
    const Integers scattered =
        values_of(scatter(vector_of(trial, data), vector_of(trial, places), iota(trial.builder(), 8), 0));
    for (const std::int64_t i : count_from(0, 8)) data[(places[i] + 5) % 5] = i;
    EXPECT_EQ(scattered, data);

    Shape shape = random_rows(trial);
    const std::int64_t axis = trial.between(0, std::ssize(shape) - 1);
    const std::int64_t extent = trial.awkward(9);
    shape[axis] = extent;
    const Term x = trial.input(shape);
    shape[axis] = trial.maybe_symbolic(trial.awkward(9));
    const Shape spread = mapped(shape, [&](const Dim& dim) { return trial.coin() ? dim : 1; });
    const Term positions = trial.input(spread, DType::i32, -extent, extent - 1);
    const auto* how = trial.one_of<const Combiner*>({nullptr, &summing, &maximizing});
    trial.expect_agreement({relu(scatter(negate(x), positions, trial.input(shape), axis, how))});
  });
}

TEST_P(OnEachTarget, ScatterKeepsDataThatIsAlsoItsUpdates) {
  for_trials(1, [](Trial& trial) {
    const Term x = negate(trial.input({9}));
    trial.expect_agreement({relu(scatter(x, trial.input({9}, DType::i64, 0, 8), x, 0))});
  });
}

TEST_P(OnEachTarget, FindTrueWantsEnoughOfThem) {
  for_trials(1, [](Trial& trial) {
    const Term x = trial.input({trial.symbolic(7)});
    trial.expect_failure({find_true(less(x, x), 1)}, "too few elements are true");
  });
}

TEST_P(OnEachTarget, BoxesAreSuppressedAndAligned) {
  for_trials(3, [](Trial& trial) {
    graph::Builder& builder = trial.builder();
    const std::int64_t count = trial.awkward(70);
    const Dim boxes = trial.maybe_symbolic(count);
    const Term corners = trial.input({2, boxes, 4});
    const Term candidates = trial.input({2, 3, boxes}, DType::i64, -1, count - 1);
    const Term limit = scalar_of(builder, trial.between(0, 70), DType::i64);
    const Term images = trial.input({2, 6, 5, trial.maybe_symbolic(trial.awkward(70))});
    const AlignBoxes alignment({2, 3}, trial.between(0, 2), trial.coin());
    trial.expect_agreement({builder.add(Suppress(), {corners, candidates, scalar_like(corners, 0.3), limit}),
                            builder.add(alignment, {images, trial.input({boxes, 4}) * 8,
                                                    trial.input({boxes}, DType::i64, 0, 1)})});
  });
}

TEST_P(OnEachTarget, DeterminantsAgree) {
  for_trials(3, [](Trial& trial) {
    const Dim side = trial.maybe_symbolic(trial.between(1, 9));
    trial.expect_agreement({trial.builder().add(Determinant(), {trial.input({3, side, side})})});
  });
}

}  // namespace
}  // namespace ingot::testing
