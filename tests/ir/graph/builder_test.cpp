#include "ir/graph/printer.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "text.hpp"

namespace ingot::graph {
namespace {

using testing::HasSubstr;

class Building : public testing::Test {
 protected:
  Term input(const Shape& shape) {
    return builder.term(
        function.add_input(fmt::format("x{}", function.input_names.size()), {DType::f32, shape}));
  }
  Term integers(const Integers& shape, const Integers& values) {
    return ops::constant(builder, Tensor::of_integers(DType::i64, shape, values));
  }

  const Dim batch = Dim::symbol("batch");
  const Dim length = Dim::symbol("length");
  Function function;
  Builder builder{*function.body};
};

TEST_F(Building, AShapeChainFoldsToDims) {
  const Term x = input({batch, length, 768});
  const Term shape = ops::dims(builder, {DType::i64, {3}}, x.shape());
  const auto extent = [&](std::int64_t axis) {
    return ops::reshape(ops::gather(shape, integers({}, {axis}), 0), {1});
  };
  const Term heads = integers({1}, {12});
  const Term wanted = ops::concat({extent(0) * extent(1), heads, extent(-1) / heads}, 0);
  const Shape dims = ops::symbolic_values(wanted).value();
  EXPECT_EQ(to_string(ops::reshape(x, dims).type()), "f32[batch * length, 12, 64]");
  EXPECT_TRUE(function.body->requirements().empty());
}

TEST_F(Building, MovementsThatUndoEachOtherVanish) {
  const Term x = input({batch, 4, 6});
  EXPECT_EQ(ops::transpose(ops::transpose(x, {2, 0, 1}), {1, 2, 0}).value(), x.value());
  EXPECT_EQ(ops::reshape(ops::reshape(x, {batch * 24}), x.shape()).value(), x.value());
  EXPECT_EQ(ops::slice(x, 0, 0, batch).value(), x.value());
}

TEST_F(Building, AMovedWeightIsAViewOfIt) {
  const Term weight = integers({10, 10}, count_from(0, 100));
  const Tensor* column =
      ops::constant_value(ops::slice(ops::transpose(weight, {1, 0}), {3, 0}, {1, 4}, {1, 3}));
  ASSERT_NE(column, nullptr);
  EXPECT_EQ(column->integers(), (Integers{3, 43, 83}));
  EXPECT_EQ(column->data(), ops::constant_value(weight)->data() + 3 * sizeof(std::int64_t));
}

TEST_F(Building, WhatIsFalseIsAnErrorAndWhatMayBeIsARequirement) {
  const Term x = input({batch, 4});
  EXPECT_EQ(error_of([&] { ops::matmul(x, input({5, 2})); }),
            "matmul(f32[batch, 4], f32[5, 2]): the inner dims differ");
  EXPECT_THAT(error_of([&] { x + input({3}); }), HasSubstr("the shapes do not broadcast"));
  ops::matmul(x, input({length, 2}));
  ASSERT_EQ(function.body->requirements().size(), 1);
  EXPECT_EQ(to_string(function.body->requirements()[0].dim), "-length + 4");
}

TEST(Verifier, NamesEachError) {
  using Damage = std::function<void(Function&, Node&, Node&)>;
  const std::vector<std::pair<Damage, std::string>> cases{
      {[](Function&, Node& first, Node&) { first.set_operand(0, first.result()); },
       "an operand is not in scope"},
      {[](Function& f, Node&, Node&) { f.body->erase(f.body->nodes().back()); },
       "does not end in its only yield"},
      {[](Function&, Node&, Node& second) { Builder(second).yield({}); }, "does not end in its only yield"},
      {[](Function& f, Node&, Node& second) { second.set_operand(0, f.body->arguments()[1]); },
       "at negate: the results are [f32[n]], but the type rule gives [i32[2]]"},
      {[](Function& f, Node& first, Node&) { first.set_operand(0, f.body->arguments()[1]); }, "takes floats"},
      {[](Function& f, Node&, Node&) { f.body->require({Requirement::Kind::zero, Dim::symbol("k"), ""}); },
       "the symbol k has no value here"},
      {[](Function& f, Node&, Node&) { f.output_names.clear(); }, "the outputs and their names differ"},
  };
  const auto fresh = [] {
    return parsed("ingot 1 function f(x: f32[n], i: i32[2]) { y = exp(x) z = negate(y) return z }");
  };
  for (const auto& [damage, message] : cases) {
    Program program = fresh();
    Function& function = program.main();
    Node& first = function.body->nodes().front();
    damage(function, first, *std::next(first.position()));
    EXPECT_THAT(error_of([&] { verify(function); }), AllOf(HasSubstr("internal error"), HasSubstr(message)));
    first.set_operand(0, function.body->arguments()[0]);  // a node cannot be destroyed while it uses itself
  }

  const Program program = fresh();
  Block outside;
  Builder builder(outside);
  ops::exp(builder.term(program.main().body->results()[0]));
  EXPECT_THAT(error_of([&] { verify(program.main()); }), HasSubstr("used outside the function"));
}

TEST(Verifier, TakesALongChain) {
  Function function;
  Builder builder(*function.body);
  const Term x = builder.term(function.add_input("x", {DType::f32, {Dim::symbol("n")}}));
  Term sum = x;
  for (int i = 0; i < 30000; ++i) sum = sum + x;
  builder.yield({sum});
  function.output_names = {"sum"};
  EXPECT_FALSE(find_violation(function));
  EXPECT_EQ(parsed(to_string(function)).main().body->nodes().size(), 30001);
}

}  // namespace
}  // namespace ingot::graph
