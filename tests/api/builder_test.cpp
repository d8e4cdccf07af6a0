#include <cmath>

#include "fixtures.hpp"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

class Building : public testing::TestWithParam<std::string> {
 protected:
  /// Finishes the program, and runs it on x = [[1, 2, 3], [4, 5, 6]].
  std::vector<Array> evaluate(const std::vector<Value>& results) {
    for (std::size_t i = 0; i < results.size(); ++i) builder.output("y" + std::to_string(i), results[i]);
    return compile(builder.finish(), {.target = GetParam()})(Array::of<float>({2, 3}, {1, 2, 3, 4, 5, 6}));
  }

  Builder builder;
  Value x = builder.input("x", DType::f32, {"rows", 3});
};

INSTANTIATE_TEST_SUITE_P(Targets, Building, testing::Values("interpreter", "cpu"), name_of_target);

TEST_P(Building, ArithmeticTakesNumbersOnEitherSide) {
  const auto y =
      evaluate({2 * x + 1, 10 - x, 60 / x, -x / 0.5, power(x, 2), minimum(maximum(x, 2), 5), abs(3 - x)});
  EXPECT_THAT(values_of(y[0]), ElementsAre(3, 5, 7, 9, 11, 13));
  EXPECT_THAT(values_of(y[1]), ElementsAre(9, 8, 7, 6, 5, 4));
  EXPECT_THAT(values_of(y[2]), ElementsAre(60, 30, 20, 15, 12, 10));
  EXPECT_THAT(values_of(y[3]), ElementsAre(-2, -4, -6, -8, -10, -12));
  EXPECT_THAT(values_of(y[4]), Pointwise(FloatNear(1e-4), std::vector<float>{1, 4, 9, 16, 25, 36}));
  EXPECT_THAT(values_of(y[5]), ElementsAre(2, 2, 3, 4, 5, 5));
  EXPECT_THAT(values_of(y[6]), ElementsAre(2, 1, 0, 1, 2, 3));
}

TEST_P(Building, ComparisonsChoose) {
  const auto y = evaluate({where(x < 3, x, 0), where(x <= 3, x, 0), where(x > 3, 0, x), where(x >= 3, 0, x),
                           cast(equal(x, 2), DType::i64) * 9007199254740993});
  EXPECT_THAT(values_of(y[0]), ElementsAre(1, 2, 0, 0, 0, 0));
  EXPECT_THAT(values_of(y[1]), ElementsAre(1, 2, 3, 0, 0, 0));
  EXPECT_EQ(values_of(y[2]), values_of(y[1]));
  EXPECT_EQ(values_of(y[3]), values_of(y[0]));
  EXPECT_THAT(values_of<std::int64_t>(y[4]), ElementsAre(0, 9007199254740993, 0, 0, 0, 0));
}

TEST_P(Building, ElementaryFunctionsMatchTheStandardLibrary) {
  const auto y = evaluate({sqrt(x), exp(-x), log(x), tanh(x), erf(x), sigmoid(x), gelu(x), relu(x - 2)});
  const std::vector<double> expected{std::sqrt(2),
                                     std::exp(-2),
                                     std::log(2),
                                     std::tanh(2),
                                     std::erf(2),
                                     1 / (1 + std::exp(-2)),
                                     1 + std::erf(std::sqrt(2)),
                                     0};
  for (std::size_t i = 0; i < y.size(); ++i) EXPECT_NEAR(values_of(y[i])[1], expected[i], 1e-6) << i;
}

TEST_P(Building, ReductionsDropOrKeepTheirAxes) {
  const auto y = evaluate({sum(x, {-1}), mean(x, {0}, true), max(x, {1, 0}), min(x, {1})});
  EXPECT_THAT(y[0].shape(), ElementsAre(2));
  EXPECT_THAT(values_of(y[0]), ElementsAre(6, 15));
  EXPECT_THAT(y[1].shape(), ElementsAre(1, 3));
  EXPECT_THAT(values_of(y[1]), ElementsAre(2.5, 3.5, 4.5));
  EXPECT_THAT(y[2].shape(), ElementsAre());
  EXPECT_THAT(values_of(y[2]), ElementsAre(6));
  EXPECT_THAT(values_of(y[3]), ElementsAre(1, 4));
}

TEST_P(Building, NormalizationsWorkOnTheLastAxis) {
  const auto y = evaluate({softmax(log(x)), layer_norm(x, -1, 0)});
  const float unit = std::sqrt(1.5F);
  EXPECT_THAT(values_of(y[0]), Pointwise(FloatNear(1e-6), std::vector{1 / 6.F, 2 / 6.F, 3 / 6.F, 4 / 15.F,
                                                                      5 / 15.F, 6 / 15.F}));
  EXPECT_THAT(values_of(y[1]),
              Pointwise(FloatNear(1e-5), std::vector<float>{-unit, 0, unit, -unit, 0, unit}));
}

TEST_P(Building, MovementFollowsSymbolicDims) {
  const Value flat = reshape(x, {-1});
  EXPECT_EQ(flat.dim(0).text(), (x.dim(0) * 3).text());
  EXPECT_EQ(x.shape()[1].number(), 3);
  const Value last_row = slice(x, 0, x.dim(0) - 1, x.dim(0));
  const auto y =
      evaluate({flat, transpose(x, {1, 0}), broadcast_to(last_row, x.shape()), concatenate({last_row, x}),
                take(x, builder.constant(Array::of<int>({2}, {2, 0})), -1), matmul(x, transpose(x, {1, 0}))});
  EXPECT_THAT(y[0].shape(), ElementsAre(6));
  EXPECT_THAT(values_of(y[1]), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values_of(y[2]), ElementsAre(4, 5, 6, 4, 5, 6));
  EXPECT_THAT(values_of(y[3]), ElementsAre(4, 5, 6, 1, 2, 3, 4, 5, 6));
  EXPECT_THAT(values_of(y[4]), ElementsAre(3, 1, 6, 4));
  EXPECT_THAT(values_of(y[5]), ElementsAre(14, 32, 32, 77));
}

TEST_P(Building, AnyOperatorAppliesByName) {
  const Value weights = builder.apply("constant", {}, {{"value", Array::of<float>({2, 1, 1}, {1, 10})}});
  const Value signal = builder.apply("reshape", {x}, {{"shape", {"rows", 3, 1}}});
  const auto y = evaluate({
      builder.apply("conv", {signal, weights},
                    {{"strides", {1}}, {"dilations", {1}}, {"before", {0}}, {"after", {0}}, {"groups", 1}}),
      builder.apply("cast", {builder.apply("floor", {x / 2})}, {{"to", DType::i32}}),
      builder.apply("iota", {}, {{"extent", x.dim(0) + 1}}),
  });
  EXPECT_THAT(values_of(y[0]), ElementsAre(21, 32, 54, 65));
  EXPECT_THAT(values_of<int>(y[1]), ElementsAre(0, 1, 1, 2, 2, 3));
  EXPECT_THAT(values_of<std::int64_t>(y[2]), ElementsAre(0, 1, 2));
}

TEST(Builder, NamesWhatDoesNotFit) {
  Builder builder;
  const Value x = builder.input("x", DType::f32, {2, 3});
  const Value n = builder.input("n", DType::u8, {});
  EXPECT_THAT([&] { matmul(x, x); }, fails_with("matmul"));
  EXPECT_THAT([&] { x + n; }, fails_with("add"));
  EXPECT_THAT([&] { n + 256; }, fails_with("256 does not fit uint8"));
  EXPECT_THAT([&] { n * 0.5; }, fails_with("cast the value"));
  EXPECT_THAT([&] { minimum(1, 2); }, fails_with("two numbers"));
  EXPECT_THAT([&] { sum(x, {2}); }, fails_with("there is no axis 2"));
  EXPECT_THAT([&] { reshape(x, {4, -1}); }, fails_with("reshape"));
  EXPECT_THAT([&] { reshape(x, {-1, -1}); }, fails_with("more than one -1"));
  EXPECT_THAT([&] { concatenate({}); }, fails_with("at least one"));
  EXPECT_THAT([&] { x.dim(0) / 0; }, fails_with("divided by 0"));
  EXPECT_THAT([&] { builder.input("x", DType::f32, {}); }, fails_with("two inputs are named \"x\""));
  EXPECT_THAT([&] { builder.apply("warp", {x}); }, fails_with("no operator \"warp\""));
  EXPECT_THAT([&] { builder.apply("add", {}); }, fails_with("add"));
  EXPECT_THAT([&] { builder.apply("read_dim", {n}); }, fails_with("cannot apply read_dim"));
  EXPECT_THAT([&] { builder.apply("softmax", {x}, {{"axes", 1}}); },
              fails_with("no attribute \"axes\"; it has axis"));
  EXPECT_THAT([&] { builder.apply("softmax", {x}, {{"axis", 0.5}}); }, fails_with("wrong kind"));
  EXPECT_THAT([&] { x + Builder().input("y", DType::f32, {}); }, fails_with("used in another"));
  EXPECT_THAT([&] { builder.finish(); }, fails_with("no output"));

  builder.output("y", x);
  EXPECT_THAT([&] { builder.output("y", n); }, fails_with("two outputs"));
  builder.finish();
  EXPECT_THAT([&] { x + 1; }, fails_with("has finished"));
  EXPECT_EQ(x.dim(-1).number(), 3);
}

TEST(Builder, GivesProgramsThatHaveGradients) {
  Builder builder;
  const Value x = builder.input("x", DType::f32, {"n"});
  builder.output("twice", x + x);
  builder.output("y", sum(x * x, {0}));
  const Model model = compile(grad(builder.finish(), {"x"}, "y"), {.target = "interpreter"});
  EXPECT_THAT(values_of(model(Array::of<float>({2}, {1, 3}))[1]), ElementsAre(2, 6));
}

TEST(Builder, RefusesASymbolThatNoInputDefines) {
  Builder builder;
  builder.output("y", broadcast_to(builder.input("x", DType::f32, {}), {"stray"}));
  EXPECT_THAT([&] { builder.finish(); }, fails_with("stray"));
}

}  // namespace
}  // namespace ingot
