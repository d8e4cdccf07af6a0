#include <gmock/gmock.h>

#include <array>

#include "driver/pipeline.hpp"
#include "ir/graph/parser.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/registry.hpp"
#include "runtime/module/module.hpp"
#include "support/file.hpp"
#include "transform/training/step.hpp"
#include "transform/training/weights.hpp"

namespace ingot::driver {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::int64_t side = 20;
using Matrix = std::array<float, side * side>;

/// The tests give the program's first two outputs the memory of `a` and `b`.
graph::Program program_of(std::string_view body) {
  return graph::parse(
      fmt::format("ingot 1 function main(a: f32[20, 20], b: f32[20, 20], i: i64[20]) {{ {} }}", body),
      "<test>", ops::all_operators());
}

struct Call {
  Call() {
    for (std::size_t k = 0; k < side * side; ++k) {
      memory[0][k] = static_cast<float>(k % 7);
      memory[1][k] = static_cast<float>(k % 11);
    }
    for (std::int64_t k = 0; k < side; ++k) positions[k] = k * 3 % side;
  }

  void run(const runtime::Module& module) {
    const Integers square{side, side};
    const Integers row{side};
    const std::array inputs{runtime::Input{DType::f32, square, memory[0].data()},
                            runtime::Input{DType::f32, square, memory[1].data()},
                            runtime::Input{DType::i64, row, positions.data()}};
    module.run(inputs, [&](std::size_t index, std::span<const std::int64_t>, std::size_t) -> void* {
      return memory.at(index).data();
    });
  }

  Tensor matrix(std::size_t number) const {
    return Tensor::of_reals(DType::f32, {side, side}, {memory[number].begin(), memory[number].end()});
  }

  alignas(64) std::array<Matrix, 3> memory{};
  std::array<std::int64_t, side> positions{};
};

TEST(Overwrite, GivesWhatSeparateMemoryWouldAndLosesNothingToAFailure) {
  struct Case {
    std::string_view body;
    bool copies;
  };
  const std::vector<Case> cases{
      {"c = add(a, b) d = multiply(b, b) y = gather(a, i) return c, d, y", false},
      {"c = relu(a) d = add(b, c) e = matmul(a, b) y = gather(e, i) return c, d, y", false},
      {"e = matmul(b, b) t = transpose(e, permutation = [1, 0]) c = add(a, t) d = negate(b) y = gather(b, i) "
       "return c, d, y",
       false},
      {"y = gather(a, i) return c = b, d = a, y", true},
      {"c = add(a, b) d = subtract(a, b) y = gather(a, i) return c, d, y", true},
      {"c = transpose(a, permutation = [1, 0]) d = matmul(b, b) y = gather(a, i) return c, d, y", true},
      {"c = negate(a) d = negate(b) y = gather(c, i) return c, d, y", true},
      {"g = gather(b, i) c = add(a, g) y = add(a, a) return c, d = b, y", true},
      {"go = constant(value = bool[] {true}) on, c = loop(go, a, count = 3, turn = t) (more: bool[], x: "
       "f32[20, 20]) {"
       " z = add(x, a) yield more, z } d = negate(b) y = gather(b, i) return c, d, y",
       true},
  };
  const Options options{{.verify = true}, {.aliasing = {.overwritten = 2}}};
  for (const auto& [body, copies] : cases) {
    SCOPED_TRACE(body);
    const graph::Program program = program_of(body);
    EXPECT_EQ(code_at(Stage::instr, program, options).find("  copy ") != std::string::npos, copies);
    const runtime::Module module(compile(program, options));

    Call call;
    const Tensor positions =
        Tensor::of_integers(DType::i64, {side}, {call.positions.begin(), call.positions.end()});
    const std::vector<Tensor> expected =
        interpreter::run(program.main(), {call.matrix(0), call.matrix(1), positions});
    call.run(module);
    for (std::size_t k = 0; k < expected.size(); ++k)
      EXPECT_EQ(call.matrix(k).reals(), expected[k].reals()) << "output " << k;

    Call failing;
    failing.positions.back() = side;
    EXPECT_THROW(failing.run(module), Error);
    for (const std::size_t k : {0, 1}) EXPECT_EQ(failing.memory[k], Call().memory[k]);
  }
}

TEST(Overwrite, LeavesNoCopyInATrainingStep) {
  const graph::Program network =
      graph::parse(read_file("../examples/digits/network.graph").text(), "network", ops::all_operators());
  training::Weights weights;
  for (std::size_t i = 1; i < network.main().input_names.size(); ++i) {
    const Integers shape = *to_integers(network.main().body->arguments()[i]->shape());
    weights[network.main().input_names[i]] =
        Tensor::of_reals(DType::f32, {}, {1}).view(shape, Integers(shape.size(), 0));
  }
  const graph::Function model = training::with_weights(network.main(), weights);
  for (const Optimizer optimizer : {Optimizer(SGD{}), Optimizer(SGD{.momentum = 0.9, .weight_decay = 0.1}),
                                    Optimizer(Adam{.weight_decay = 0.1})}) {
    training::TrainingStep step = training::make_step(model, {optimizer, "cross_entropy"});
    graph::Program program;
    program.functions.push_back(std::move(step.function));
    EXPECT_THAT(code_at(Stage::instr, program, {{}, {.aliasing = {.overwritten = step.variables.size()}}}),
                Not(HasSubstr("  copy ")));
  }
}

}  // namespace
}  // namespace ingot::driver
