#include <gmock/gmock.h>

#include "driver/pipeline.hpp"
#include "ir/graph/parser.hpp"
#include "ir/graph/printer.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/registry.hpp"
#include "random_program.hpp"
#include "runtime/module/context.hpp"
#include "runtime/module/module.hpp"
#include "transform/passes.hpp"

namespace ingot::testing {
namespace {

using Tensors = std::vector<Tensor>;

Integers interpreted(const graph::Program& program, const Tensors& inputs) {
  return mapped(interpreter::run(program.main(), inputs),
                [](const Tensor& result) { return result.integers()[0]; });
}

Integers compiled(const runtime::Module& module, const Tensors& inputs) {
  const auto arguments = mapped(
      inputs, [](const Tensor& input) { return runtime::Input{input.dtype(), input.shape(), input.data()}; });
  Integers results(module.signature().outputs.size());
  runtime::Context context(module);
  context.run(arguments,
              [&](std::size_t index, std::span<const std::int64_t>, std::size_t) { return &results[index]; });
  EXPECT_EQ(context.heap_usage().blocks, 0) << "an object was not freed";
  return results;
}

/// Compares the results of `run` with the interpreter's.
using Check = FunctionRef<void(FunctionRef<Integers(const Tensors&)> run)>;

/// `INGOT_TRIALS` in the environment multiplies the count.
void for_programs(int count, FunctionRef<void(const graph::Program&, Check)> body) {
  if (const char* factor = std::getenv("INGOT_TRIALS")) count *= std::stoi(factor);
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    const graph::Program program = random_program(seed);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, to_string(program)));
    body(program, [&](FunctionRef<Integers(const Tensors&)> run) {
      for (const Integers& vector : {Integers(), Integers{seed, -2, 7}}) {
        const Tensors inputs{Tensor::of_integers(DType::i64, {}, {seed + std::ssize(vector)}),
                             Tensor::of_integers(DType::i64, {std::ssize(vector)}, vector)};
        EXPECT_EQ(run(inputs), interpreted(program, inputs));
      }
    });
  }
}

TEST(RandomPrograms, KeepTheirMeaningAsTextAndPartiallyEvaluated) {
  for_programs(40, [](const graph::Program& program, Check expect_agreement) {
    graph::Program evaluated = graph::parse(to_string(program), "text", ops::all_operators());
    passes::evaluate_partially(evaluated.main());
    verify(evaluated.main());
    expect_agreement([&](const Tensors& inputs) { return interpreted(evaluated, inputs); });
  });
}

TEST(RandomPrograms, KeepTheirMeaningCompiledAndFreeEveryObject) {
  for_programs(6, [](const graph::Program& program, Check expect_agreement) {
    for (const std::set<std::string>& disabled :
         {std::set<std::string>(), std::set<std::string>{"evaluate"}}) {
      const runtime::Module module(driver::compile(program, {{.disable = disabled, .verify = true}}), 1);
      expect_agreement([&](const Tensors& inputs) { return compiled(module, inputs); });
    }
  });
}

}  // namespace
}  // namespace ingot::testing
