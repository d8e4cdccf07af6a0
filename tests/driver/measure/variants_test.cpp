#include "driver/measure/variants.hpp"

#include <gmock/gmock.h>

#include "ir/graph/parser.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::measure {
namespace {

TEST(Variant, IsCompiledInThePrecisionOfItsOptions) {
  if (!cpu::target_named("cpu").has("avx512bf16")) GTEST_SKIP() << "this CPU has no bf16";
  const graph::Program program = graph::parse(R"(ingot 1
      function main(x: f32[96, 96]) {
        w = constant(value = f32[96, 96] {0.5})
        y = matmul(x, w)
        return y
      })",
                                              "product", ops::all_operators());
  const Integers shape{96, 96};
  const std::vector<float> zeros(96 * 96);
  const std::vector<runtime::Input> inputs{{DType::f32, shape, zeros.data()}};
  const auto subjects_in = [&](Precision precision) {
    return join(mapped(
        compile_variant(program, {{.precision = std::string(to_string(precision))}}, {}, inputs, 1).questions,
        [](const cpu::Question& question) { return question.subject; }));
  };
  EXPECT_THAT(subjects_in(Precision::bf16), testing::HasSubstr("bf16"));
  EXPECT_THAT(subjects_in(Precision::f32), testing::Not(testing::HasSubstr("bf16")));
}

}  // namespace
}  // namespace ingot::measure
