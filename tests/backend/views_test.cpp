// Values that share memory: the parts of concatenations, slices, and a loop's rows and states.
#include "harness.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/control.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/movement/assemble.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

Window same_size(std::int64_t taps) { return {{1, 1}, {1, 1}, {taps / 2, taps / 2}, {taps / 2, taps / 2}}; }

/// Something with the pixels of `x`, from each kind of schedule.
Term layer(Trial& trial, Term x) {
  const std::int64_t channels = x.dim(3).value();
  const std::int64_t outputs = 7 + trial.awkward(33);
  switch (trial.between(0, 6)) {
    case 0: return relu(conv(x, trial.weight({1, 1, channels, outputs}), same_size(1)) * 0.25);
    case 1: return conv(x, trial.weight({3, 3, channels, outputs}), same_size(3)) * 0.1;
    case 2: return conv(x, trial.weight({3, 3, 1, channels}), same_size(3), channels) * 0.25;
    case 3: return max_pool(x, {3, 3}, same_size(3));
    case 4: return x - reduce(maximizing, x, {3});
    case 5: return matmul(x, trial.weight({channels, outputs})) * 0.25;
    default: return tanh(x);
  }
}

Term image(Trial& trial) {
  return trial.input({trial.maybe_symbolic(trial.between(1, 2)), trial.maybe_symbolic(trial.awkward(5)),
                      trial.maybe_symbolic(trial.awkward(9)), 7 + trial.awkward(17)});
}

TEST_P(OnEachTarget, PartsAndSlicesLieInLargerBuffers) {
  for_trials(6, [](Trial& trial) {
    Terms values{image(trial)};
    for (int step = 0; step < 4; ++step) {
      Terms parts;
      for (std::int64_t left = trial.between(2, 3); left > 0; --left) {
        const Term x = trial.one_of(values);
        parts.push_back(trial.between(0, 3) == 0 ? x : layer(trial, x));
      }
      const Term whole = concat(parts, 3);
      const Term piece = slice(whole, 3, trial.between(0, 7), trial.between(8, 9));
      values = joined(values, {trial.one_of(parts), piece, whole.dim(3).value() < 100 ? whole : piece});
    }
    trial.expect_agreement(
        {layer(trial, values.back()), layer(trial, trial.one_of(values)), trial.one_of(values)});
  });
}

TEST_P(OnEachTarget, ADenseBlockGrowsInOneBuffer) {
  for_trials(2, [](Trial& trial) {
    const Term x = image(trial);
    Terms features{max_pool(x, {3, 3}, same_size(3))};
    for (int step = 0; step < 3; ++step) {
      const Term all = relu(concat(features, 3));
      features.push_back(conv(all, trial.weight({1, 1, all.dim(3).value(), 8}), same_size(1)));
    }
    trial.expect_agreement({concat(features, 3)});
  });
}

TEST_P(OnEachTarget, AnyPartsCanBeAssembledAlongAnyAxis) {
  for_trials(6, [](Trial& trial) {
    FreshSymbols symbols(trial.function());
    const Term x =
        trial.input({trial.maybe_symbolic(trial.between(0, 3)), trial.awkward(9), trial.awkward(17)});
    const Dim late = read_dims(symbols, trial.input({}, DType::i64, 0, 1), dim_range).front();
    const std::int64_t axis = trial.between(0, 2);
    const Terms kinds{x,
                      exp(x),
                      reduce(summing, x, {axis}),
                      cast(argsort(x, 2, x.dim(2), false), DType::f32),
                      broadcast(scalar_like(x, 2), x.shape()),
                      slice(x, axis, 0, min(late, x.dim(axis)))};
    const auto assembled = [&](Term first) {
      return trial.builder().add(Assemble(axis), {first, trial.one_of(kinds), trial.one_of(kinds)});
    };
    const Term inner = assembled(trial.one_of(kinds));
    trial.expect_agreement({assembled(inner), trial.coin() ? inner : negate(inner)});
  });
}

TEST_P(OnEachTarget, LoopsWriteRowsAndStatesInPlace) {
  for_trials(6, [](Trial& trial) {
    FreshSymbols symbols(trial.function());
    const Term x = trial.input({trial.maybe_symbolic(2), 9});
    const Term weights = trial.weight({9, 9});
    const auto iteration = [&](const Dim& /*number*/, const Terms& state) {
      const Term product = tanh(matmul(state[1], weights));
      const Terms made{product, state[2] * 0.5 + product, tanh(state[1] + state[2]), state[1], state[2], x};
      const Term first = trial.one_of(made);
      return Terms{state[0],           first, trial.one_of(made),
                   trial.one_of(made), first, concat({product, matmul(first, weights)}, 1)};
    };
    const Terms initial{scalar_of(trial.builder(), 1, DType::boolean), x, exp(x)};
    const Terms results = loop(symbols, trial.between(0, 4), initial, iteration, 3);
    trial.expect_agreement(part(results, 1, results.size()));
  });
}

}  // namespace
}  // namespace ingot::testing
