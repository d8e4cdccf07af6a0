// Typical sizes reach every symbol, steer the plans of CPUs and GPUs, and give a product its variants.
#include <gmock/gmock.h>

#include "driver/cache/cache_key.hpp"
#include "driver/pipeline.hpp"
#include "ir/graph/parser.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/registry.hpp"
#include "runtime/module/module.hpp"

namespace ingot::driver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

graph::Program parsed(const std::string& text) {
  return graph::parse("ingot 1\n" + text, "<test>", ops::all_operators());
}

graph::Program dense_layer(const std::string& rows = "n") {
  return parsed(fmt::format(R"(function main(x: f32[{}, 4096]) {{
    w = constant(value = f32[4096, 768] {{0.5}})
    y = matmul(x, w)
    return y
  }})",
                            rows));
}

/// Returns the choices of a compile in which the cost model's pick stands.
std::vector<loops::Choice> choices_in(const graph::Program& program, const ingot::Options& given) {
  Options options{given};
  std::vector<loops::Choice> choices;
  options.chooser = [&](const loops::Choice& choice) {
    choices.push_back(choice);
    return 0;
  };
  code_at(Stage::instr, program, options);
  return choices;
}

/// Returns the plan of the last choice, which for a product is made by the variant for the most rows.
std::string last_plan(const graph::Program& program, const ingot::Options& options) {
  return choices_in(program, options).back().candidates.front().name;
}

TEST(TypicalSizes, ReachTheSymbolsOfBranchesLoopsAndCapacities) {
  const graph::Program program = parsed(R"(function main(go: bool[], x: f32[n], y: f32[m], row: f32[1]) {
    symbol turn: [0, n]
    longer = if(go, joins = [either]) { yield x } { yield y }
    done, grown, rows = loop(go, x, count = n, turn = turn, joins = [length], stacks = [taken]) (going: bool[], so_far: f32[length]) {
      next = concat(so_far, row, axis = 0)
      yield going, next, row
    }
    cache = concat(y, row, axis = 0)
    return longer, grown, rows, cache
  })");
  const graph::Function function =
      graph_at(Stage::optimized, program, {{.typical_dims = {{"n", 300}, {"m", 700}}}});
  EXPECT_THAT(mapped(function.body->results(),
                     [](const graph::Value* result) { return estimate(result->shape()[0]); }),
              ElementsAre(700, 301, 300, 701));
  const Dim capacity = function.body->arguments()[2]->shape()[0];
  EXPECT_EQ(capacity.name(), "y.room");
  EXPECT_EQ(estimate(capacity), 700);
}

TEST(TypicalSizes, ReachTheGeneralVersion) {
  const graph::Program program = parsed(fmt::format(R"(function main(x: f32[n], y: f32[n]) {{
    return x, y
  }}
  function {}(x: f32[n], y: f32[m]) {{
    return x, y
  }})",
                                                    graph::general_name));
  const Options options{{.typical_dims = {{"n", 300}}}};
  const auto general = specialize_general(program, specialize(program, options), options);
  EXPECT_THAT(mapped(general.value().input_symbols(), estimate), ElementsAre(300, 300));
}

TEST(TypicalSizes, GiveAProductThePlanOfTheFixedSize) {
  for (const char* target : {"x86-64-v3", "aarch64", "opencl", "cuda:sm_90"}) {
    SCOPED_TRACE(target);
    const auto plan_at = [&](std::int64_t rows) {
      return last_plan(dense_layer(), {.target = target, .typical_dims = {{"n", rows}}});
    };
    EXPECT_EQ(plan_at(2048), last_plan(dense_layer("2048"), {.target = target}));
    EXPECT_NE(plan_at(2048), plan_at(16));
  }
}

TEST(TypicalSizes, SteerAttentionOnAGpu) {
  const graph::Program program =
      parsed(R"(function main(q: f32[12, n, 32], k: f32[12, n, 32], v: f32[12, n, 32]) {
    turned = transpose(k, permutation = [0, 2, 1])
    scores = matmul(q, turned)
    weights = softmax(scores, axis = 2)
    y = matmul(weights, v)
    return y
  })");
  EXPECT_THAT(last_plan(program, {.target = "cuda:sm_90"}), HasSubstr("16 queries"));
  EXPECT_THAT(last_plan(program, {.target = "cuda:sm_90", .typical_dims = {{"n", 4096}}}),
              HasSubstr("64 queries"));
}

TEST(Choice, HasFeaturesAndCandidatesInOrderOfCost) {
  for (const char* target : {"x86-64-v3", "cuda:sm_90"}) {
    const loops::Choice choice =
        choices_in(dense_layer(), {.target = target, .typical_dims = {{"n", 512}}}).back();
    const auto [batch, rows, columns, depth, operands] = choice.features;
    EXPECT_THAT((Integers{batch, rows, columns, depth}), ElementsAre(1, 512, 768, 4096));
    EXPECT_EQ(choice.key, choice.subject + " at n = 512");
    EXPECT_TRUE(std::ranges::is_sorted(choice.candidates, {}, &loops::Candidate::cost));
    EXPECT_LT(choice.candidates.front().cost, choice.candidates.back().cost);
  }
}

TEST(Variants, AreMadeOnlyForRowsThatHaveATypicalSize) {
  const auto launch = [](const ingot::Options& options) {
    return code_at(Stage::instr, dense_layer(), {options});
  };
  for (const char* target : {"x86-64-v3", "cuda:sm_90"}) {
    EXPECT_THAT(launch({.target = target}), testing::Not(HasSubstr(" else ")));
    EXPECT_THAT(launch({.target = target, .typical_dims = {{"n", 512}}}),
                HasSubstr("if -n + 1 >= 0 else kernel"));
  }
}

TEST(Variants, OnAGpuTakeTilesOnlyForSeveralRows) {
  for (const std::int64_t rows : {1, 2, 512}) {
    const auto choices = choices_in(dense_layer(), {.target = "cuda:sm_90", .typical_dims = {{"n", rows}}});
    ASSERT_EQ(choices.size(), 1);
    EXPECT_EQ(choices[0].features.rows, rows == 1 ? assumed_size : rows);
  }
}

TEST(Variants, LeaveAPromptItsUsualPlanWhenOneRowIsTypical) {
  for (const char* target : {"x86-64-v3", "cuda:sm_90"}) {
    EXPECT_EQ(last_plan(dense_layer(), {.target = target, .typical_dims = {{"n", 1}}}),
              last_plan(dense_layer(), {.target = target, .typical_dims = {{"n", assumed_size}}}));
  }
}

TEST(Variants, ShareTheirWeights) {
  graph::Program program;
  graph::Function& function = program.functions.emplace_back();
  graph::Builder builder(*function.body);
  const graph::Term x = builder.term(function.add_input("x", {DType::f32, {Dim::symbol("n"), 16}}));
  const Tensor weights = Tensor::of_reals(
      DType::f32, {16, 384}, mapped(count_from(0, 16 * 384), [](std::int64_t i) { return 0.5 * i; }));
  builder.yield({ops::matmul(x, ops::constant(builder, weights))});
  function.output_names = {"y"};
  const Options options{{.target = "x86-64-v3", .typical_dims = {{"n", 512}}}};
  EXPECT_THAT(code_at(Stage::instr, program, options), HasSubstr(" else kernel"));
  EXPECT_EQ(compile(program, options).weights().size(), weights.bytes());
}

TEST(Variants, NameTheInputThatHoldsABadIndex) {
  const runtime::Module module(compile(parsed(R"(function main(x: f32[n, 8], ids: i64[n]) {
    w = constant(value = f32[8, 16] {0.5})
    table = constant(value = f32[4, 16] {0.5})
    sums = matmul(x, w)
    rows = gather(table, ids, axis = 0)
    y = add(sums, rows)
    return y
  })"),
                                       {{.typical_dims = {{"n", 512}}}}));
  const std::array<float, 16> x{};
  const std::array<std::int64_t, 2> ids{9, 9};
  alignas(64) std::array<float, 32> y{};
  for (const std::int64_t rows : {1, 2}) {
    const Integers shape{rows, 8};
    const std::array inputs{runtime::Input{DType::f32, shape, x.data()},
                            runtime::Input{DType::i64, std::span(shape).first(1), ids.data()}};
    const auto run = [&] {
      module.run(inputs,
                 [&](std::size_t, std::span<const std::int64_t>, std::size_t) -> void* { return y.data(); });
    };
    EXPECT_THAT(run, testing::ThrowsMessage<std::exception>(HasSubstr(R"(input "ids" holds 9)")));
  }
}

TEST(TypicalSizes, EnterTheCacheKeyFromTheOptionsAndFromTheSymbols) {
  const auto target = resolve_target({});
  const auto part_at = [](std::int64_t rows) {
    graph::Program part;
    part.functions.push_back(specialize(dense_layer(), {{.typical_dims = {{"n", rows}}}}));
    return part;
  };
  EXPECT_NE(cache_key(dense_layer(), {{.typical_dims = {{"n", 1}}}}, *target),
            cache_key(dense_layer(), {{.typical_dims = {{"n", 2}}}}, *target));
  EXPECT_NE(cache_key(part_at(1), {}, *target), cache_key(part_at(2), {}, *target));
  EXPECT_EQ(cache_key(part_at(2), {}, *target), cache_key(part_at(2), {}, *target));
}

}  // namespace
}  // namespace ingot::driver
