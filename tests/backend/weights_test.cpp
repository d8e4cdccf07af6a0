// The passes that change weights keep a program's meaning.
#include "harness.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

Window padded(std::int64_t amount) { return {{1, 1}, {1, 1}, {amount, amount}, {amount, amount}}; }

/// A scale, a shift, or something that a scale may cross. The result has the shape of `x`.
Term random_step(Trial& trial, Term x) {
  const auto parameter = [&] {
    const Term given = trial.weight(trial.one_of<Integers>({{}, {x.dim(3).value()}, {x.dim(2).value(), 1}}));
    return trial.coin() ? absolute(given) + 0.5 : given - 1.5;
  };
  const Integers swap{0, 3, 2, 1};
  switch (trial.between(0, 8)) {
    case 0: return x * parameter();
    case 1: return x / parameter();
    case 2: return parameter() + x;
    case 3: return x - parameter();
    case 4: return parameter() * x + parameter();
    case 5: return relu(x);
    case 6: return max_pool(x, {3, 3}, padded(1));
    case 7: return transpose(transpose(x, swap) * trial.weight({x.dim(3).value(), 1, 1}), swap);
    default:
      return reshape(
          reshape(x, {x.dim(0) * x.dim(1) * x.dim(2), x.dim(3)}) * trial.weight({x.dim(3).value()}),
          x.shape());
  }
}

TEST_P(OnEachTarget, ScalesFoldIntoWeightsOnEitherSide) {
  for_trials(10, [](Trial& trial) {
    Term x = trial.input({trial.maybe_symbolic(2), 6, 6, 6});
    for (int layer = 0; layer < 3; ++layer) {
      for (std::int64_t left = trial.between(0, 3); left > 0; --left) x = random_step(trial, x);
      if (layer == 2) break;
      const auto groups = trial.one_of<std::int64_t>({1, 2, 6});
      const std::int64_t taps = trial.between(1, 2);
      x = trial.coin()
              ? matmul(x, trial.weight({6, 6}))
              : conv(x, trial.weight({taps, taps, 6 / groups, 6}), padded(trial.between(0, 1)), groups);
    }
    trial.expect_agreement({x});
  });
}

TEST_P(OnEachTarget, ParallelProductsMerge) {
  for_trials(6, [](Trial& trial) {
    const Term x = trial.input({trial.maybe_symbolic(1), 3, trial.maybe_symbolic(5), 7});
    const bool convolves = trial.coin();
    const std::int64_t usual = trial.between(0, 3);
    Terms results;
    for (int branch = 0; branch < 4; ++branch) {
      const std::int64_t columns = trial.awkward(33);
      Term y = convolves ? conv(x, trial.weight({2, 2, 7, columns}), padded(1))
                         : matmul(x, trial.weight({7, columns}));
      if (trial.coin()) y = trial.weight({columns}) + y;
      const Terms epilogues{y, relu(y), silu(y),
                            maximum(y, trial.weight(trial.one_of<Integers>({{}, {columns}})))};
      y = epilogues[trial.between(0, 3) == 0 ? trial.between(0, 3) : usual];
      results.push_back(
          trial.one_of<Term>({y, matmul(y, trial.weight({columns, 3})), max_pool(y, {2, 2}, padded(0))}));
      if (trial.coin()) results.push_back(matmul(y, trial.weight({columns, 2})));
    }
    trial.expect_agreement(results);
  });
}

}  // namespace
}  // namespace ingot::testing
