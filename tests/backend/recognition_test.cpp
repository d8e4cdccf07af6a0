// Attention, written out in random ways, is recognised and keeps its meaning.
#include "harness.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/passes.hpp"

namespace ingot::testing {
namespace {

using namespace ops;

constexpr double barred = -std::numeric_limits<double>::infinity();
constexpr double lowest = std::numeric_limits<float>::lowest();

/// The attention that a trial's program is recognised to hold, and the shape of its key.
std::optional<std::pair<Attention, Shape>> recognized(const Trial& trial) {
  graph::Function function = passes::specialize(trial.function(), {});
  passes::simplify_algebra(function);
  passes::eliminate_common_code(function);
  passes::recognize_composites(function);
  for (const graph::Node& node : function.body->nodes()) {
    if (const auto* found = node.as<Attention>()) return std::pair(*found, node.operand(1)->shape());
  }
  return std::nullopt;
}

Term products(Term query, Term key) { return matmul(query, move_axis(key, key.rank() - 1, key.rank() - 2)); }

Term masked(Trial& trial, Term scores, Term keep, double penalty) {
  const Term fill = scalar_like(scores, penalty);
  switch (trial.between(0, 2)) {
    case 0: return scores + select(keep, scalar_like(scores, 0), fill);
    case 1: return select(keep, scores, fill);
    default: return select(bit_not(keep), fill, scores);
  }
}

/// Whether key `j` is at most `lead` ahead of query `i`, from positions or from the corner of a table.
Term triangle(Trial& trial, const Dim& queries, const Dim& keys, const Dim& lead) {
  graph::Builder& builder = trial.builder();
  if (trial.coin() && surely_at_most(0, lead)) {
    constexpr std::int64_t size = 80;
    const auto below = [](std::int64_t i) -> std::int64_t { return i % size <= i / size ? 1 : 0; };
    const Tensor table =
        Tensor::of_integers(DType::f32, {size, size}, mapped(count_from(0, size * size), below));
    const Term corner = slice(constant(builder, table), {lead, 0}, {1, 1}, {queries, keys});
    return bit_not(equal(corner, scalar_like(corner, 0)));
  }
  const Term rows = reshape(iota(builder, queries), {queries, 1}) + scalar_of(builder, lead, DType::i64);
  return trial.coin() ? less_equal(iota(builder, keys), rows) : less(iota(builder, keys), rows + 1);
}

TEST_P(OnEachTarget, AttentionIsRecognizedInEveryForm) {
  for_trials(8, [](Trial& trial) {
    const Dim batch = trial.maybe_symbolic(trial.between(1, 2));
    const std::int64_t groups = trial.between(1, 2);
    const std::int64_t sharing = trial.between(1, 3);
    const std::int64_t heads = groups * sharing;
    const Dim queries = trial.maybe_symbolic(trial.awkward(17));
    const Dim keys = trial.maybe_symbolic(trial.awkward(33));
    const std::int64_t depth = trial.awkward(17);
    const bool merges_heads = trial.coin();
    const auto with_heads = [&](Term x, bool merged) {
      return reshape(x, joined(merged ? Shape{batch * heads} : Shape{batch, heads}, {x.dim(-2), x.dim(-1)}));
    };
    const auto repeated = [&](std::int64_t width) {
      const Term shared = trial.input({batch, groups, 1, keys, width});
      return with_heads(broadcast(shared, {batch, groups, sharing, keys, width}), merges_heads);
    };
    const auto scaled = [&](Term x) { return trial.one_of<Term>({x, x * 0.7, x / scalar_like(x, 3)}); };

    const Term query = move_axis(scaled(trial.input({batch, queries, heads, depth})), 2, 1);
    Term scores = with_heads(products(with_heads(query, merges_heads), repeated(depth)), false);
    for (std::int64_t left = trial.between(0, 4); left > 0; --left) {
      const Shape shape{trial.one_of<Dim>({1, batch}), trial.one_of<Dim>({1, heads}),
                        trial.one_of<Dim>({1, queries}), keys};
      const double penalty = trial.one_of<double>({barred, lowest, -2});
      switch (trial.between(0, 3)) {
        case 0: scores = scores * 0.5; break;
        case 1: scores = trial.input(shape) + scores; break;
        case 2: scores = masked(trial, scores, trial.input(shape, DType::boolean, 0, 1), penalty); break;
        default: scores = masked(trial, scores, triangle(trial, queries, keys, keys - queries), penalty);
      }
    }
    Term weights = softmax(with_heads(scores, merges_heads), merges_heads ? 2 : 3);
    if (trial.coin()) weights = select(bit_not(equal(weights, weights)), scalar_like(weights, 0), weights);
    trial.expect_agreement({matmul(weights, repeated(trial.awkward(17)))});

    const auto found = recognized(trial);
    ASSERT_TRUE(found) << "no attention";
    EXPECT_EQ(product(found->second), batch * groups * keys * depth) << "the keys are repeated";
  });
}

TEST_P(OnEachTarget, CausalityIsProvedOnlyWhereItHolds) {
  for_trials(8, [](Trial& trial) {
    const Dim queries = trial.maybe_symbolic(trial.between(2, 9));
    const Dim past = trial.one_of<Dim>({0, 3, 65});
    const Term key = trial.input({2, queries.is_constant() ? queries.value() + past.value() : queries, 4});
    const Dim& keys = key.dim(1);
    const bool is_diagonal = trial.between(0, 3) != 0;
    const bool is_padded = trial.coin();
    const double penalty = trial.one_of<double>({barred, lowest, -2});

    Term keep = triangle(trial, queries, keys, keys - queries - (is_diagonal ? 0 : 1));
    if (is_padded) keep = bit_and(keep, trial.input({2, 1, keys}, DType::boolean, 0, 1));
    const Term scores = masked(trial, products(trial.input({2, queries, 4}), key), keep, penalty);
    trial.expect_agreement({matmul(softmax(scores, 2), key)});

    // With a finite penalty, a query that sees only padding spreads its weight over all the keys.
    const auto found = recognized(trial);
    ASSERT_TRUE(found);
    EXPECT_EQ(found->first.causal, is_diagonal && (penalty == barred || (penalty == lowest && !is_padded)));
  });
}

TEST_P(OnEachTarget, AttentionWhoseWeightsAreWantedStaysWrittenOut) {
  for_trials(1, [](Trial& trial) {
    const Term x = trial.input({5, 4});
    const Term weights = softmax(products(x, x), 1);
    trial.expect_agreement({matmul(weights, x), weights});
    EXPECT_FALSE(recognized(trial));
  });
}

}  // namespace
}  // namespace ingot::testing
