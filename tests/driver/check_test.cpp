#include "driver/check.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "ir/graph/parser.hpp"
#include "ir/ops/registry.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::driver {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// This program appends to an input, so that the compiled function has other inputs than the source.
constexpr auto text = R"(ingot 1
function main(past: f32[n, 4], x: f32[1, 4]) {
  present: f32[n + 1, 4] = concat(past, x, axis = 0) from ["join"]
  a: f32[n + 1, 4] = exp(present) from ["first"]
  b: f32[n + 1, 4] = tanh(a) from ["second"]
  c: f32[n + 1, 4] = add(a, b) from ["third"]
  d: f32[n + 1, 4] = sqrt(c) from ["fourth"]
  return present = present, y = d
})";

bool has(const graph::Node& node, std::string_view name) { return node.op()->name() == name; }

class Check : public testing::Test {
 protected:
  std::optional<Difference> run(const Options& options = {{.verify = true}}) const {
    return check([&] { return specialize(program, options); }, options, pipeline,
                 {Tensor::of_reals(DType::f32, {1, 4}, {-1, 0, 0.5, 1}),
                  Tensor::of_reals(DType::f32, {1, 4}, {0.1, 0.2, 0.3, 0.4})});
  }

  /// Adds, in the middle of the pipeline, a pass that takes one operator to do nothing.
  void forget(std::string_view name) {
    const auto wrong = [=](graph::Function& function) {
      const auto operand = [&](graph::Term term) {
        return has(*term.value()->producer(), name) ? term.operand(0) : graph::Term();
      };
      passes::rewrite(function, {{"forget", passes::wildcards::x, operand, passes::exact}});
    };
    pipeline.phases.front().passes.push_back({"forgetful", wrong});
  }

  /// Gives the kernel of one operator another body.
  void replace_kernel(std::string_view name, void (*body)(loops::Elements&)) {
    pipeline.schedule = [=, right = pipeline.schedule](const loops::Group& group) {
      if (!has(*group.result()->producer(), name)) return right(group);
      loops::Elements elements(group);
      elements.code().parallel({1}, [&](const Index& /*task*/) { body(elements); });
      return std::move(elements).finish();
    };
  }

  graph::Program program = graph::parse(text, "<test>", ops::all_operators());
  Pipeline pipeline{Options()};
};

TEST_F(Check, FindsNothingInTheRealPipeline) { EXPECT_FALSE(run()); }

TEST_F(Check, NamesAWrongPassAndTheFirstNodeThatItChanges) {
  for (const auto& [name, origin] : {std::pair{"exp", "first"}, {"tanh", "second"}, {"sqrt", "fourth"}}) {
    pipeline = Pipeline(Options());
    forget(name);
    const Difference difference = run().value_or(Difference());
    EXPECT_THAT(difference.symptom, HasSubstr("output \"y\" differs in"));
    EXPECT_EQ(difference.pass, "forgetful");
    EXPECT_EQ(difference.kernel, "");
    EXPECT_EQ(difference.operators, name);
    EXPECT_THAT(difference.origins, ElementsAre(origin));
  }
}

TEST_F(Check, AgreesOnceTheWrongPassIsDisabled) {
  forget("tanh");
  EXPECT_FALSE(run({{.disable = {"forgetful"}}}));
}

TEST_F(Check, RefusesAPhaseThatBreaksItsPostcondition) {
  pipeline.phases.back().passes.clear();
  pipeline.phases.back().passes.push_back({"idle", [](graph::Function& /*function*/) {}});
  EXPECT_THAT([&] { run({{.disable = {"fuse"}, .verify = true}}); },
              testing::ThrowsMessage<InternalError>(
                  HasSubstr("promises that only movement is left outside kernels")));
}

TEST_F(Check, NamesAWrongKernel) {
  replace_kernel("tanh", [](loops::Elements& elements) {
    elements.pin(elements.group().result(), elements.code().real(DType::f32, 0.25));
    elements.code().nest(elements.group().result()->shape(), [&](const Index& at) { elements.store(at); });
  });
  const Difference difference = run({{.disable = {"fuse"}}}).value_or(Difference());
  EXPECT_EQ(difference.pass, "");
  EXPECT_THAT(difference.kernel, testing::StartsWith("kernel"));
  EXPECT_EQ(difference.operators, "tanh");
  EXPECT_THAT(difference.origins, ElementsAre("second"));
}

TEST_F(Check, NamesAKernelThatFails) {
  replace_kernel("sqrt", [](loops::Elements& elements) {
    elements.code().check(elements.code().integer(DType::boolean, 0), "it gives up");
  });
  const Difference difference = run().value_or(Difference());
  EXPECT_THAT(difference.symptom, HasSubstr("it gives up"));
  EXPECT_THAT(difference.origins, testing::Contains("fourth"));
}

TEST(Comparison, ScalesWithTheTensorAndKnowsNonNumbers) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto reals = [](const std::vector<double>& values) {
    return Tensor::of_reals(DType::f32, {std::ssize(values)}, values);
  };
  const Tensor expected = reals({1000, 0, nan, infinity});
  EXPECT_FALSE(compare(reals({1000, 0.05, nan, infinity}), expected, {}));
  EXPECT_TRUE(compare(reals({1000, 0.05, nan, infinity}), expected, 1e-6));
  EXPECT_TRUE(compare(reals({1000, nan, nan, infinity}), expected, {}));
  EXPECT_TRUE(compare(reals({1000, 0, nan, -infinity}), expected, {}));
  EXPECT_EQ(compare(reals({1000, 1, 0, infinity}), expected, {}),
            "differs in 2 of 4 elements; at [1] it is 1, and the interpreter gives 0");
  EXPECT_EQ(compare(reals({1}), expected, {}), "is f32[1], and the interpreter gives f32[4]");
  EXPECT_TRUE(compare(Tensor::of_integers(DType::i64, {}, {(1LL << 60) + 1}),
                      Tensor::of_integers(DType::i64, {}, {1LL << 60}), 1));
}

}  // namespace
}  // namespace ingot::driver
