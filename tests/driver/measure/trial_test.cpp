#include "driver/measure/timed_model.hpp"

#include <gmock/gmock.h>

#include "ir/graph/parser.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::measure {
namespace {

using testing::HasSubstr;

/// Returns the keys of the choices that a trial offers to the tuner, when its input has `rows` rows.
std::vector<std::string> keys_in(const ingot::Options& options, std::int64_t rows) {
  const graph::Program program = graph::parse(R"(ingot 1
      function main(x: f32[n, 96]) {
        w = constant(value = f32[96, 960] {0.5})
        y = matmul(x, w)
        return y
      })",
                                              "product", ops::all_operators());
  const Integers shape{rows, 96};
  const std::vector<float> zeros(rows * 96);
  const std::vector<runtime::Input> inputs{{DType::f32, shape, zeros.data()}};
  return mapped(compile_trial(driver::specialize(program, {options}), {options}, {}, inputs, 1).choices,
                [](const loops::Choice& choice) { return choice.key; });
}

TEST(Trial, IsCompiledInThePrecisionOfItsOptions) {
  if (!cpu::target_named("cpu").has("avx512bf16")) GTEST_SKIP() << "this CPU has no bf16";
  EXPECT_THAT(join(keys_in({.precision = "bf16"}, 96)), HasSubstr("bf16"));
  EXPECT_THAT(join(keys_in({.precision = "f32"}, 96)), testing::Not(HasSubstr("bf16")));
}

TEST(Trial, RefusesAPrecisionThatItsTargetLacks) {
  EXPECT_THAT([] { keys_in({.target = "x86-64-v2", .precision = "bf16"}, 96); },
              testing::ThrowsMessage<Error>(HasSubstr("precision bf16 needs a processor with avx512bf16")));
}

TEST(Trial, OffersOnlyTheChoicesOfTheVariantsThatRun) {
  for (const std::int64_t rows : {1, 8, 100}) {
    const auto at_rows = testing::EndsWith(fmt::format(" at n = {}", rows));
    EXPECT_THAT(keys_in({.typical_dims = {{"n", rows}}}, rows), testing::ElementsAre(at_rows, at_rows));
  }
}

TEST(Trial, RefusesInputsOfOtherThanTheTypicalSizes) {
  EXPECT_THAT(
      [] { keys_in({.typical_dims = {{"n", 100}}}, 3); },
      testing::ThrowsMessage<Error>(HasSubstr(R"(dim "n" is 3 in the inputs, and its typical size is 100)")));
}

}  // namespace
}  // namespace ingot::measure
