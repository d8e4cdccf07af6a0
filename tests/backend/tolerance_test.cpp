// The tolerance of narrow floats accepts attention that only rounds differently, and catches errors that are
// less than 3% of its largest result.
#include "tolerance.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::testing {
namespace {

using graph::Term;

/// The parameter is the dtype of the program. In f32, the products may round their operands to bf16.
class AttentionInBf16 : public ::testing::TestWithParam<DType> {
 protected:
  using Formula = FunctionRef<Term(Term query, Term key, Term value)>;
  static constexpr std::int64_t keys = 150;

  static Term attend(Term query, Term key, Term value, double scale = 0.25) {
    ops::Attention how;
    how.scale = scale;
    return ops::attention(how, query, key, value);
  }
  static Term rounded(Term x) { return ops::cast(ops::cast(x, DType::bf16), x.dtype()); }

  /// Judges a formula that stands for the compiled code.
  ::testing::AssertionResult verdict_on(Formula formula) const {
    const Reference reference = interpret(function_of([](Term q, Term k, Term v) { return attend(q, k, v); }),
                                          inputs_, DType::bf16)[0];
    const Tensor got = interpreter::run(function_of(formula), inputs_)[0];
    EXPECT_THAT(got.reals(), ::testing::Pointwise(::testing::DoubleNear(0.03), reference.value().reals()));
    return reference.accepts(got);
  }

 private:
  graph::Function function_of(Formula formula) const {
    graph::Function function;
    graph::Builder builder(*function.body);
    const auto input = [&](const std::string& name, std::size_t i) {
      return builder.term(function.add_input(name, inputs_[i].type()));
    };
    const graph::Terms operands{input("query", 0), input("key", 1), input("value", 2)};
    builder.yield({formula(operands[0], operands[1], operands[2])});
    function.output_names = {"y"};
    return function;
  }

  Tensor random_rows(std::int64_t rows) {
    const auto draw = [&](std::int64_t) { return (static_cast<double>(random_() % 20001) / 1e4) - 1; };
    return Tensor::of_reals(GetParam(), {rows, 16}, mapped(count_from(0, rows * 16), draw));
  }

  std::mt19937_64 random_{0};
  std::vector<Tensor> inputs_{random_rows(24), random_rows(keys), random_rows(keys)};
};

TEST_P(AttentionInBf16, MayRoundItsOperands) {
  EXPECT_TRUE(verdict_on([](Term q, Term k, Term v) { return attend(rounded(q), rounded(k), rounded(v)); }));
}

TEST_P(AttentionInBf16, MayNotLoseItsLastKey) {
  EXPECT_FALSE(verdict_on([](Term q, Term k, Term v) {
    return attend(q, ops::slice(k, 0, 0, keys - 1), ops::slice(v, 0, 0, keys - 1));
  }));
}

TEST_P(AttentionInBf16, MayNotBeOffInItsScaleByTwoPercent) {
  EXPECT_FALSE(verdict_on([](Term q, Term k, Term v) { return attend(q, k, v, 0.255); }));
}

TEST_P(AttentionInBf16, MayNotBeOffInItsNormalizerByOnePercent) {
  EXPECT_FALSE(verdict_on([](Term q, Term k, Term v) { return attend(q, k, v) * 0.99; }));
}

INSTANTIATE_TEST_SUITE_P(Tolerance, AttentionInBf16, ::testing::Values(DType::f32, DType::bf16));

}  // namespace
}  // namespace ingot::testing
