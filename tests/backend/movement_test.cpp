// Transposes, shuffled loads and stores, and windows over few channels. The guard pages show that no shuffle
// reads beyond its tensor.
#include "ir/ops/movement/movement.hpp"

#include "harness.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

/// A length that is short enough to unroll, or spans several vectors.
Dim short_or_long(Trial& trial, std::int64_t most) {
  return trial.coin() ? Dim(trial.between(2, 8)) : trial.maybe_symbolic(trial.awkward(most));
}

Term moved_at_random(Trial& trial, Term x) {
  const std::int64_t axis = trial.between(1, 2);
  const std::int64_t step = trial.between(2, 4);
  switch (trial.between(0, 5)) {
    case 0: return slice(x, axis, 0, ceil_divide(x.dim(axis), step), step);
    case 1: return reversed(x, axis);
    case 2: return placed(x, axis, trial.between(0, 3), x.dim(axis) + step);
    case 3: return concat({x, slice(x, axis, 0, 1), x}, axis);
    case 4: return zero_stuffed(x, axis, step);
    default: return move_axis(x, axis, trial.between(0, 2));
  }
}

TEST_P(OnEachTarget, MovementInEveryElementSize) {
  for_trials(10, [](Trial& trial) {
    const auto dtype = trial.one_of<DType>({DType::i8, DType::f16, DType::f32, DType::f32, DType::i64});
    const Term x =
        trial.input({trial.between(1, 5), short_or_long(trial, 150), short_or_long(trial, 70)}, dtype);
    Term y = moved_at_random(trial, x);
    if (trial.coin()) y = move_axis(y, 1, 2);
    const bool can_be_input =
        std::ranges::all_of(y.shape(), [](const Dim& dim) { return dim.is_constant() || dim.is_symbol(); });
    if (can_be_input && trial.coin()) y = maximum(y, trial.input(y.shape(), dtype));
    if (trial.between(0, 2) == 0) y = move_axis(reduce(maximizing, y, {trial.between(0, 2)}), 1, 2);
    trial.expect_agreement({y});
  });
}

TEST_P(OnEachTarget, WindowsOverFewChannels) {
  for_trials(4, [](Trial& trial) {
    const std::int64_t channels = trial.between(1, 5);
    const Integers size{trial.between(1, 4), trial.between(1, 4)};
    const Term x = trial.input({1, trial.maybe_symbolic(3 + trial.awkward(4)),
                                trial.maybe_symbolic(6 + trial.awkward(90)), channels});
    const Window window{{trial.between(1, 2), trial.between(1, 3)},
                        {1, trial.between(1, 2)},
                        {size[0] / 2, size[1] - 1},
                        {size[0] - 1, size[1] / 2}};
    const Term y = trial.coin() ? max_pool(x, size, window)
                                : conv(x, trial.weight(joined(size, {1, channels})), window, channels);
    trial.expect_agreement({y + trial.weight({channels})});
  });
}

}  // namespace
}  // namespace ingot::testing
