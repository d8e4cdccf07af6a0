#include "passes/evaluation.hpp"

#include <gmock/gmock.h>

#include "graph/parser.hpp"
#include "graph/printer.hpp"
#include "graph/verifier.hpp"
#include "interpreter/interpreter.hpp"
#include "ops/objects.hpp"
#include "ops/registry.hpp"
#include "random_program.hpp"

namespace ingot::testing {
namespace {

std::vector<Integers> results_of(const graph::Function& function, const std::vector<Tensor>& inputs) {
  return mapped(interpreter::run(function, inputs), [](const Tensor& result) { return result.integers(); });
}

TEST(RandomPrograms, AgreeInterpretedAndEvaluated) {
  const char* factor = std::getenv("INGOT_TRIALS");
  for (int seed = 0; seed < 40 * (factor != nullptr ? std::stoi(factor) : 1) && !HasFailure(); ++seed) {
    const graph::Program program = random_program(seed);
    const std::string text = to_string(program);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, text));
    graph::Program evaluated = graph::parse(text, "text", ops::all_operators());
    passes::evaluate_partially(evaluated.main());
    verify(evaluated.main());
    for (const Integers& vector : {Integers(), Integers{seed, -2, 7}}) {
      const std::vector inputs{Tensor::of_integers(DType::i64, {}, {seed + std::ssize(vector)}),
                               Tensor::of_integers(DType::i64, {std::ssize(vector)}, vector)};
      EXPECT_EQ(results_of(evaluated.main(), inputs), results_of(program.main(), inputs));
    }
  }
}

}  // namespace
}  // namespace ingot::testing
