#include "harness.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/control.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

Term always(Trial& trial) { return scalar_of(trial.builder(), 1, DType::boolean); }

TEST_P(OnEachTarget, BranchesJoinTheirResults) {
  for_trials(6, [](Trial& trial) {
    FreshSymbols symbols(trial.function());
    const Term x = exp(trial.input({trial.maybe_symbolic(7), 5}));
    const bool grows = trial.coin();
    const Terms results = branch(
        symbols, trial.input({}, DType::boolean, 0, 1), [&] { return Terms{x * 2, x}; },
        [&] { return Terms{grows ? concat({x, x}, 0) : tanh(x), negate(x)}; });
    trial.expect_agreement({results[0] + 1, results[1], results[0], x});
  });
}

TEST_P(OnEachTarget, LoopsCarrySwapAndGrow) {
  for_trials(6, [](Trial& trial) {
    FreshSymbols symbols(trial.function());
    const Term steps = exp(trial.input({trial.maybe_symbolic(trial.between(0, 5)), 9}));
    const Term weights = trial.weight({9, 9});
    const Term start = tanh(trial.input({1, 9}));
    const Terms results = loop(symbols, steps.dim(0), {always(trial), start, start * 2, start},
                               [&](const Dim& iteration, const Terms& state) {
                                 const Term next =
                                     tanh(matmul(state[1], weights) + slice(steps, 0, iteration, 1) + start);
                                 return Terms{state[0], state[2], next, concat({state[3], state[1]}, 0)};
                               });
    trial.expect_agreement({results[1], results[2] + start, results[3]});
  });
}

TEST_P(OnEachTarget, NestedLoopsEndOnTheirCondition) {
  for_trials(2, [](Trial& trial) {
    FreshSymbols symbols(trial.function());
    const Term x = absolute(trial.input({11})) + 0.5;
    const Terms results = loop(symbols, 3, {always(trial), x}, [&](const Dim&, const Terms& outer) {
      const Terms inner = loop(symbols, 100, {always(trial), outer[1]}, [&](const Dim&, const Terms& state) {
        const Term next = state[1] * 1.5 + x;
        return Terms{reshape(less(reduce(summing, next, {0}), scalar_like(x, 500)), {}), next};
      });
      return Terms{outer[0], sqrt(inner[1])};
    });
    trial.expect_agreement({results[1]});
  });
}

TEST_P(OnEachTarget, DimsAreReadAtRunTime) {
  for_trials(3, [](Trial& trial) {
    FreshSymbols symbols(trial.function());
    const Term x = trial.input({20, 3});
    const std::vector<Dim> bounds = read_dims(symbols, trial.input({2}, DType::i32, 0, 10), dim_range);
    trial.expect_agreement(
        {exp(slice(x, 0, bounds[0], bounds[1])), iota(trial.builder(), bounds[0] * bounds[1])});
  });
  for_trials(1, [](Trial& trial) {
    FreshSymbols symbols(trial.function());
    const Dim extent = read_dims(symbols, trial.input({}, DType::i64, -5, -1), dim_range).front();
    trial.expect_failure({iota(trial.builder(), extent)}, "out of range");
  });
}

// The error lists every symbol of the bound, which takes more words than any kernel's arguments do.
TEST_P(OnEachTarget, ADimThatExceedsABoundOfManySymbolsIsReported) {
  for_trials(1, [](Trial& trial) {
    Dim bound = 0;
    for (int i = 0; i < 8; ++i) bound += trial.input({trial.symbolic(1)}).dim(0);
    const Term given = trial.input({}, DType::i64, 9, 9);
    const Dim count = Dim::symbol("count", 0, bound);
    trial.builder().insert(std::make_shared<ReadDim>(count), {given});
    trial.expect_failure({iota(trial.builder(), count)}, "out of range");
  });
}

}  // namespace
}  // namespace ingot::testing
