// The part of the API that the command is built on: summaries, stages, checks, profiles, tuning and files.
#include <unistd.h>

#include <ingot/option_table.hpp>

#include "fixtures.hpp"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Program dense_layer() {
  return Program::parse(R"(ingot 1
    function main(x: f32[n, 8], w: f32[8, 8]) {
      unused = tanh(x)
      y = matmul(x, w)
      return y
    })");
}

std::filesystem::path scratch_file(const std::string& name) {
  return std::filesystem::path(testing::TempDir()) / (std::to_string(getpid()) + name);
}

TEST(Summary, OfASourceEqualsThatOfItsModuleAndTakesFewerSteps) {
  std::set<std::string> steps;
  const Options options{.dims = {{"n", 3}},
                        .progress = [&](std::string_view step, auto...) { steps.emplace(step); }};
  const Summary summary = summarize(dense_layer(), options);
  EXPECT_EQ(type_of(summary.outputs.at(0)), "float32[3, 8]");
  EXPECT_THAT(steps, ElementsAre("fusing", "optimizing", "planning memory", "scheduling"));

  const auto path = scratch_file("layer.ingot");
  export_module(dense_layer(), path, options);
  EXPECT_GT(steps.size(), 4);
  EXPECT_TRUE(is_compiled(path));
  EXPECT_EQ(summarize_file(path).json, summary.json);
  std::filesystem::remove(path);
}

TEST(Stages, PrintAsTextOrAsDot) {
  EXPECT_THAT(print_stage(dense_layer(), Stage::graph, {.target = "interpreter"}), HasSubstr("tanh"));
  EXPECT_THAT(print_after_passes(dense_layer(), {"dead-code"}), Not(HasSubstr("tanh")));
  EXPECT_THAT(print_stage(dense_layer(), Stage::fused, {}, Notation::dot), HasSubstr("digraph"));
  EXPECT_THAT([] { print_stage(dense_layer(), Stage::instr, {}, Notation::dot); },
              fails_with("can be drawn"));
  EXPECT_THAT([] { print_stage(dense_layer(), Stage::fused, {.target = "interpreter"}); },
              fails_with("no code"));
}

TEST(Measurement, ChecksProfilesAndTunesOnMadeUpInputs) {
  const NamedArrays inputs = complete_inputs(inputs_of(dense_layer()), {}, {}, {{"n", 5}});
  EXPECT_THAT(inputs.at("x").shape(), ElementsAre(5, 8));
  EXPECT_FALSE(check(dense_layer(), inputs));
  EXPECT_THAT([] { check(dense_layer(), {}); }, fails_with("input \"x\" is missing"));

  const ProfileReport report = profile(dense_layer(), inputs, {.threads = 1}, {.warmup = 0, .runs = 2});
  EXPECT_EQ(report.runs, 2);
  EXPECT_EQ(report.flops, 2 * 5 * 8 * 8);
  EXPECT_EQ(report.timeline.size(), report.kernels.size());

  const auto records = scratch_file("records.json");
  const TuningReport tuning = tune(dense_layer(), inputs, {.threads = 1, .tuning = records}, {.seconds = 0});
  EXPECT_EQ(tuning.file, records);
  EXPECT_EQ(tuning.tried, 0);
}

TEST(ArrayFiles, AreReadBackByNameAndNeverOverwrittenUnderAGuard) {
  const auto path = scratch_file("arrays.npz");
  const std::vector<std::pair<std::string, Array>> arrays{{"w", Array::of<std::int8_t>({2}, {-1, 2})}};
  write_arrays(path, arrays);
  {
    const OutputGuard guard("layer.graph", "");
    const Array read = read_inputs({{path}}, inputs_of(dense_layer())).at("w");
    EXPECT_THAT(read.integers(), ElementsAre(-1, 2));
    EXPECT_THAT(read.reals(), ElementsAre(-1, 2));
    EXPECT_THAT([&] { write_arrays(path, arrays); }, fails_with("cannot be an output"));
    EXPECT_THAT([&] { OutputGuard(path, path); }, fails_with("cannot be an output"));
  }
  EXPECT_NO_THROW(write_arrays(path, arrays));
  std::filesystem::remove(path);
}

TEST(ArrayFiles, OfOneArrayRefuseSeveral) {
  EXPECT_TRUE(takes_one_array("y.NPY", 1));
  EXPECT_FALSE(takes_one_array("y.npz", 2));
  const std::vector<std::pair<std::string, Array>> arrays(2);
  EXPECT_THAT([&] { write_arrays(scratch_file("y.npy"), arrays); }, fails_with("can hold one array"));
}

TEST(OptionTable, MinimumsHoldWithoutTheCommand) {
  EXPECT_NO_THROW(check_options({}));
  EXPECT_NO_THROW(check_options({.threads = 1}));
  EXPECT_THAT([] { summarize(dense_layer(), {.threads = 0}); }, fails_with("threads must be at least 1"));
}

TEST(OptionTable, CoversOptionsOnlyWithEveryRow) {
  const auto without_first = [](auto /*first*/, auto... rest) { return std::tuple(rest...); };
  EXPECT_FALSE(covers_options(std::apply(without_first, option_table)));
  EXPECT_FALSE(covers_options(std::tuple(std::get<0>(option_table))));
}

}  // namespace
}  // namespace ingot
