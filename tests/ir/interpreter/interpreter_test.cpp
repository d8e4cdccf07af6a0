#include "ir/interpreter/interpreter.hpp"

#include <gmock/gmock.h>

#include "ir/graph/parser.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::interpreter {
namespace {

using testing::HasSubstr;

graph::Program parsed(const std::string& function) {
  return graph::parse("ingot 1 function f" + function, "test", ops::all_operators());
}

Tensor tensor(const std::string& literal) {
  const graph::Program program = parsed("() { y = constant(value = " + literal + ") return y }");
  return program.main().body->nodes().front().as<ops::Constant>()->value;
}

std::vector<Tensor> run_text(const std::string& function, const std::vector<std::string>& inputs) {
  return run(parsed(function).main(), mapped(inputs, tensor));
}

void expect_result(const std::string& function, const std::vector<std::string>& inputs,
                   const std::string& literal) {
  SCOPED_TRACE(function);
  const Tensor actual = run_text(function, inputs).at(0);
  const Tensor expected = tensor(literal);
  EXPECT_EQ(to_string(actual.type()), to_string(expected.type()));
  EXPECT_THAT(actual.reals(), testing::Pointwise(testing::NanSensitiveDoubleNear(1e-6), expected.reals()));
}

/// Checks the result of one operator. `call` refers to the operands as `a`, `b`, `c` and so on.
void expect_call(const std::string& call, const std::vector<std::string>& operands,
                 const std::string& literal) {
  std::vector<std::string> inputs;
  inputs.reserve(operands.size());
  for (const std::string& operand : operands) {
    inputs.push_back(static_cast<char>('a' + inputs.size()) + (": " + to_string(tensor(operand).type())));
  }
  expect_result("(" + join(inputs) + ") { y = " + call + " return y }", operands, literal);
}

std::string failure_of(const std::string& function, const std::vector<std::string>& inputs) {
  try {
    run_text(function, inputs);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

const std::string matrix = "f32[2, 3] {1, 2, 3, 4, 5, 6}";
const std::string image = "f32[1, 3, 3, 1] {1, 2, 3, 4, 5, 6, 7, 8, 9}";

TEST(Interpreter, Generators) {
  expect_call("iota(extent = 3)", {}, "i64[3] {0, 1, 2}");
  expect_result("(x: f32[n, m]) { y = dims(dtype = i32, shape = [2], values = [n * m, -m / 2]) return y }",
                {matrix}, "i32[2] {6, -2}");
}

TEST(Interpreter, Elementwise) {
  expect_call("subtract(a, b)", {matrix, "f32[2, 1] {1, 10}"}, "f32[2, 3] {0, 1, 2, -6, -5, -4}");
  expect_call("add(a, b)", {"u8[2] {200, 1}", "u8[] {100}"}, "u8[2] {44, 101}");
  expect_call("add(a, b)", {"f16[2] {2048, 0.5}", "f16[] {1}"}, "f16[2] {2048, 1.5}");
  expect_call("divide(a, b)", {"i32[2] {7, -7}", "i32[] {2}"}, "i32[2] {3, -3}");
  expect_call("maximum(a, b)", {"f32[3] {nan, 1, 3}", "f32[3] {0, nan, 2}"}, "f32[3] {nan, nan, 3}");
  expect_call("absolute(a)", {"u8[2] {1, 200}"}, "u8[2] {1, 200}");
  expect_call("round(a)", {"f64[3] {0.5, 1.5, -2.6}"}, "f64[3] {0, 2, -3}");
  expect_call("power(a, b)", {"f32[2] {-2, 9}", "f32[2] {3, 0.5}"}, "f32[2] {-8, 3}");
  expect_call("less(a, b)", {"u32[2] {1, 4000000000}", "u32[] {2}"}, "bool[2] {true, false}");
  expect_call("not(a)", {"bool[2] {true, false}"}, "bool[2] {false, true}");
  expect_call("select(a, b, c)", {"bool[2] {true, false}", "i8[] {1}", "i8[2] {5, 6}"}, "i8[2] {1, 6}");
  expect_call("cast(a, to = i16)", {"f32[2] {-1.9, 300.5}"}, "i16[2] {-1, 300}");
}

TEST(Interpreter, Movement) {
  expect_call("reshape(a, shape = [3, 2])", {matrix}, "f32[3, 2] {1, 2, 3, 4, 5, 6}");
  expect_call("transpose(a, permutation = [1, 0])", {matrix}, "f32[3, 2] {1, 4, 2, 5, 3, 6}");
  expect_call("broadcast(a, shape = [2, 2])", {"i8[2, 1] {1, 2}"}, "i8[2, 2] {1, 1, 2, 2}");
  expect_call("slice(a, starts = [1, 2], steps = [1, -2], shape = [1, 2])", {matrix}, "f32[1, 2] {6, 4}");
  expect_call("pad(a, b, before = [0, 1], after = [1, -2])", {matrix, "f32[] {9}"},
              "f32[3, 2] {9, 1, 9, 4, 9, 9}");
  expect_call("concat(b, c, a, axis = 1)", {matrix, "f32[2, 1] {7, 8}", "f32[2, 0] {}"},
              "f32[2, 4] {7, 1, 2, 3, 8, 4, 5, 6}");
  expect_call("unpack(a, columns = 3)", {"i8[2, 2, 2] {1, 2, 4, 5, 3, 0, 6, 0}"},
              "i8[2, 3] {1, 2, 3, 4, 5, 6}");
  expect_call("gather(a, b, axis = 1)", {matrix, "i32[2] {-1, 0}"}, "f32[2, 2] {3, 1, 6, 4}");
  expect_call("gather_along(a, b, axis = 1)", {matrix, "i64[2, 1] {2, 0}"}, "f32[2, 1] {3, 4}");
  expect_call("gather_points(a, b)", {matrix, "i64[2, 2] {1, 1, 0, 2}"}, "f32[2] {5, 3}");
}

TEST(Interpreter, Reductions) {
  expect_call("reduce_sum(a, axes = [0])", {matrix}, "f32[1, 3] {5, 7, 9}");
  expect_call("reduce_product(a, axes = [1])", {matrix}, "f32[2, 1] {6, 120}");
  expect_call("reduce_min(a, axes = [0, 1])", {matrix}, "f32[1, 1] {1}");
  expect_call("reduce_sum(a, axes = [0])", {"i32[1001] {3}"}, "i32[1] {3003}");
  expect_call("reduce_max(a, axes = [1])", {"f32[2, 0] {}"}, "f32[2, 1] {-inf}");
  const std::string window =
      "size = [2, 2], strides = [2, 2], dilations = [1, 1], before = [1, 1], after = [0, 0]";
  expect_call("max_pool(a, " + window + ")", {image}, "f32[1, 2, 2, 1] {1, 3, 7, 9}");
  expect_call("sum_pool(a, " + window + ")", {image}, "f32[1, 2, 2, 1] {1, 5, 11, 28}");
}

TEST(Interpreter, Contractions) {
  expect_call("matmul(a, b)", {matrix, "f32[2, 3, 1] {1, 0, 1, 0, 2, 0}"}, "f32[2, 2, 1] {4, 10, 4, 10}");
  expect_call("conv(a, b, strides = [1, 1], dilations = [2, 1], before = [0, 1], after = [0, 0])",
              {image, "f32[2, 2, 1, 1] {1, 10, 100, 1000}"}, "f32[1, 1, 3, 1] {7010, 8721, 9832}");
  expect_call("conv(a, b, strides = [1], dilations = [1], before = [0], after = [0], groups = 2)",
              {"f32[1, 1, 2] {1, 10}", "f32[1, 1, 4] {1, 2, 3, 4}"}, "f32[1, 1, 4] {1, 2, 30, 40}");
}

TEST(Interpreter, Composites) {
  expect_call("softmax(a, axis = 0)", {"f32[3] {1000, 1001, -inf}"}, "f32[3] {0.26894142, 0.73105858, 0}");
  expect_call("layer_norm(a, axis = 1, epsilon = 3)", {"f32[1, 2] {10000, 10002}"}, "f32[1, 2] {-0.5, 0.5}");
  expect_call("batch_norm(a, b, c, d, e, axis = 1, epsilon = 1)",
              {"f32[2, 1] {1, 5}", "f32[1] {6}", "f32[1] {10}", "f32[1] {1}", "f32[1] {3}"},
              "f32[2, 1] {10, 22}");
  expect_call("gelu(a)", {"f32[2] {1, -20}"}, "f32[2] {0.84134475, 0}");
  expect_call("gelu(a, by_tanh = true)", {"f32[2] {1, -20}"}, "f32[2] {0.84119199, 0}");
}

TEST(Interpreter, BranchesMayDifferInDims) {
  const std::string function = R"((c: bool[], x: i8[n]) {
    y = if(c, joins = [k]) { yield x } { twice = concat(x, x) yield twice }
    z = reshape(y, shape = [1, k])
    return z })";
  expect_result(function, {"bool[] {true}", "i8[2] {1, 2}"}, "i8[1, 2] {1, 2}");
  expect_result(function, {"bool[] {false}", "i8[2] {1, 2}"}, "i8[1, 4] {1, 2, 1, 2}");
}

TEST(Interpreter, ALoopGrowsItsValuesUntilItsCountOrItsCondition) {
  const std::string function = R"((count: i64[], go: bool[], start: i64[1]) {
    symbol turn: [0, turns - 1]
    read_dim(count, symbol = turns)
    limit = constant(value = i64[] {2})
    on, all = loop(go, start, count = turns, turn = turn, joins = [k]) (again: bool[], seen: i64[k]) {
      next = dims(shape = [1], values = [10 * turn + k])
      more = concat(seen, next)
      now = dims(values = [turn])
      is_early = less(now, limit)
      yield is_early, more
    }
    return all })";
  expect_result(function, {"i64[] {2}", "bool[] {true}", "i64[1] {7}"}, "i64[3] {7, 1, 12}");
  expect_result(function, {"i64[] {9}", "bool[] {true}", "i64[1] {7}"}, "i64[4] {7, 1, 12, 23}");
  expect_result(function, {"i64[] {9}", "bool[] {false}", "i64[1] {7}"}, "i64[1] {7}");
  EXPECT_THAT(failure_of(function, {"i64[] {-1}", "bool[] {true}", "i64[1] {7}"}),
              HasSubstr("-1 is out of range"));
}

TEST(Interpreter, FailuresNameTheirCause) {
  EXPECT_EQ(failure_of(R"((x: f32[n, m]) { require m % n == 0, "uneven" return x })", {matrix}),
            "uneven (m = 3, n = 2)");
  EXPECT_THAT(
      failure_of("(x: f32[n, 3], k: i64[]) { read_dim(k, symbol = k) y = reshape(x, shape = [k]) return y }",
                 {matrix, "i64[] {5}"}),
      HasSubstr("the elements do not fill [k]"));
  EXPECT_THAT(failure_of(R"((x: f32[2, 3], i: i32[1]) { y = gather(x, i) from ["pick"] return y })",
                         {matrix, "i32[1] {2}"}),
              HasSubstr("gather (from \"pick\"): "));
  EXPECT_THAT(failure_of("(x: i32[2]) { y = divide(x, x) return y }", {"i32[2] {1, 0}"}),
              HasSubstr("divided by zero"));
}

}  // namespace
}  // namespace ingot::interpreter
