// Compares each operator's first and second derivatives with finite differences in f64.
#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>
#include <set>

#include "ir/graph/parser.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/registry.hpp"

namespace ingot {
namespace {

using graph::Function;
using graph::Term;
using graph::Terms;
using Tensors = std::vector<Tensor>;

/// Statements that end with `y`, on inputs whose elements are random, in (-1, 1).
struct Case {
  std::string inputs;
  std::string body;
};

// The symbols' values. The builder knows none of them.
const std::map<std::string, std::int64_t> extents{{"zero", 0}, {"one", 1}, {"b", 2},
                                                  {"n", 3},    {"h", 6},   {"w", 7}};

std::vector<Case> elementwise_cases() {
  std::vector<Case> cases;
  for (const char* name : {"negate", "absolute", "relu", "floor", "ceil", "round", "exp", "expm1", "log1p",
                           "sin", "cos", "atan", "tanh", "erf", "sigmoid", "gelu", "silu"})
    cases.push_back({"x: f64[n, 4]", fmt::format("y = {}(x)", name)});
  for (const char* name : {"sqrt", "log"})
    cases.push_back({"x: f64[n]", fmt::format("e = exp(x) y = {}(e)", name)});
  for (const char* name : {"add", "subtract", "multiply", "divide", "remainder", "minimum", "maximum"})
    cases.push_back({"x: f64[b, n, 1], z: f64[4]", fmt::format("y = {}(x, z)", name)});
  return joined(cases, {
                           {"x: f64[n, 1], z: f64[4]", "e = exp(x) y = power(e, z)"},
                           {"x: f64[n]", "k = constant(value = f64[] {3}) y = power(x, k)"},
                           {"x: f64[n, 4], z: f64[4]", "c = less(x, z) y = select(c, x, z)"},
                           {"x: f64[n]", "y = cast(x, to = f64)"},
                           {"x: f64[n], z: f64[n]", "y = if_training(x, z)"},
                           {"x: f64[n], z: f64[n]", "y = track_statistic(x, z, x, momentum = 0.5)"},
                           {"x: f64[n]", "k = floor(x) z = stop_gradient(k) y = multiply(x, z)"},
                           {"x: f64[n]", "y = bitcast(x, from = f64, to = f64)"},
                           {"x: f64[n]",
                            "i = bitcast(x, from = f64, to = i64) k = constant(value = i64[] {0}) z = "
                            "multiply(i, k) y = bitcast(z, from = i64, to = f64)"},
                       });
}

std::vector<Case> movement_cases() {
  const std::string positions = "p = constant(value = i64[2, 2] {2, 0, -1, 2}) ";
  std::vector<Case> cases{
      {"x: f64[n, 4]", "y = reshape(x, shape = [2, 2 * n])"},
      {"x: f64[b, n, 4]", "y = transpose(x, permutation = [2, 0, 1])"},
      {"x: f64[1, n]", "y = broadcast(x, shape = [2, 4, n])"},
      {"x: f64[one, n], z: f64[b, h]", "y = broadcast(x, shape = [2, b, 3])"},
      {"x: f64[one]", "y = broadcast(x, shape = [0])"},
      {"x: f64[h, w]", "y = slice(x, starts = [1, w - 1], steps = [2, -3], shape = [h / 2, 2])"},
      {"x: f64[h, n]", "y = slice(x, starts = [0, 1], steps = [n, 0], shape = [2, 2])"},
      {"x: f64[n]", "y = slice(x, starts = [n], steps = [1], shape = [0])"},
      {"x: f64[n, h], z: f64[]", "y = pad(x, z, before = [n, -2], after = [-1, 3])"},
      {"x: f64[n, b], z: f64[3, zero]", "y = concat(x, z, x, axis = 1)"},
      {"x: f64[n, b], z: f64[n, 1]", "y = assemble(x, z, axis = 1)"},
      {"x: f64[h, b], z: f64[n, b]", "y = append(x, z, axis = 0, start = 4)"},
      {"x: f64[2, n, 4]", "y = unpack(x, columns = 7)"},
      {"x: f64[h, w]", "y = view(x, starts = [0, 3], steps = [1, 1, -1, 2], shape = [3, 2])"},
      {"x: f64[b, n, 2]", positions + "y = gather(x, p, axis = 1)"},
      {"x: f64[n, n]", positions + "y = gather_along(x, p, axis = 1)"},
      {"x: f64[b, n, n, 2]", positions + "y = gather_points(x, p, batch_axes = 1)"},
  };
  for (const char* name : {"scatter", "scatter_sum", "scatter_product", "scatter_max", "scatter_min"}) {
    cases.push_back(
        {"x: f64[n, h], z: f64[2, 5]",
         fmt::format("p = constant(value = i32[1, 5] {{1, -1, 1, 0, 5}}) y = {}(x, p, z, axis = 1)", name)});
  }
  return cases;
}

std::vector<Case> reduction_cases() {
  std::vector<Case> cases;
  for (const char* name : {"reduce_sum", "reduce_product", "reduce_max", "reduce_min"})
    cases.push_back({"x: f64[b, n, 2]", fmt::format("y = {}(x, axes = [0, 2])", name)});
  for (const char* name : {"cumulative_sum", "cumulative_product", "cumulative_log_sum_exp", "softmax",
                           "layer_norm", "rms_norm"})
    cases.push_back({"x: f64[b, n, 2]", fmt::format("y = {}(x, axis = 1)", name)});
  for (const char* name : {"max_pool", "sum_pool"}) {
    for (const char* window :
         {"size = [2, 2], strides = [2, 2], dilations = [1, 1], before = [0, 0], after = [0, 0]",
          "size = [3, 2], strides = [2, 3], dilations = [1, 2], before = [1, 1], after = [1, 0]"})
      cases.push_back({"x: f64[b, h, w, 2]", fmt::format("y = {}(x, {})", name, window)});
  }
  return cases;
}

std::vector<Case> contraction_cases() {
  const auto conv = [](const char* weights, const char* attributes) {
    return Case{fmt::format("x: f64[b, h, w, 4], z: f64{}", weights),
                fmt::format("y = conv(x, z, {})", attributes)};
  };
  return {
      {"x: f64[b, n, 4], z: f64[4, h]", "y = matmul(x, z)"},
      {"x: f64[b, 1, n, 4], z: f64[n, 4, 2]", "y = matmul(x, z)"},
      conv("[3, 3, 4, 2]", "strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1]"),
      conv("[1, 2, 4, 2]", "strides = [1, 1], dilations = [1, 2], before = [2, 0], after = [0, 3]"),
      conv("[3, 2, 2, 6]",
           "strides = [2, 2], dilations = [1, 1], before = [1, 0], after = [0, 0], groups = 2"),
      conv("[2, 1, 4, 3]", "strides = [3, 2], dilations = [2, 1], before = [0, 1], after = [2, 0]"),
      conv("[3, 2, 1, 4]",
           "strides = [2, 1], dilations = [1, 2], before = [1, 1], after = [1, 0], groups = 4"),
      conv("[n, b, 4, 1]", "strides = [2, 1], dilations = [1, 1], before = [b, 0], after = [0, 0]"),
      {"x: f64[1, b, 2], z: f64[3, 2, 2]",
       "y = conv(x, z, strides = [1], dilations = [1], before = [0], after = [0])"},
      {"x: f64[zero, h, 2], z: f64[3, 2, 2]",
       "y = conv(x, z, strides = [2], dilations = [1], before = [0], after = [0])"},
      {"x: f64[b, h, 2], z: f64[2, 3, 3]",
       "s = constant(value = f64[2, 2] {1}) "
       "y = winograd_conv(x, z, s, strides = [1], dilations = [1], before = [1], after = [1], tile = [2])"},
  };
}

std::vector<Case> other_cases() {
  std::vector<Case> cases{
      {"x: f64[n, 4]", "y = gelu(x, by_tanh = true)"},
      {"x: f64[b, n, 2], s: f64[n], t: f64[n], m: f64[n], v: f64[n]",
       "e = exp(v) y = batch_norm(x, s, t, m, e, axis = 1)"},
      {"x: f64[b, h, 4], z: f64[1, n, 4], m: f64[1, 1, n]",
       "k = constant(value = bool[1, 1, 1] {true}) y = attention(x, z, z, k, m, scale = 0.5, causal = true, "
       "zeroes_empty_rows = true)"},
      {"x: f64[n, 4, 2], z: f64[n, 2, 2]",
       "y = causal_attention(x, z, z, scale = 0.5, window = 2, softcap = 3)"},
      {"x: f64[b, n, n]", "y = determinant(x)"},
      {"x: f64[b, h, 1]", "y = fourier(x, bins = h / 2 + 1)"},
      {"x: f64[b, 11, 2]", "y = fourier(x, bins = 11, inverse = true)"},
      {"x: f64[n, 2], s: f64[n]",
       "z = constant(value = i8[3] {1, 2, 3}) k = constant(value = f64[3] {0.1}) q = quantize(x, k, z) y = "
       "dequantize(q, s, z)"},
  };
  for (const char* how :
       {"samples = 2", "samples = 0", "samples = 2, takes_maximum = true", "takes_maximum = true"}) {
    cases.push_back(
        {"x: f64[b, h, w, 2], z: f64[3, 4]",
         fmt::format(
             "k = constant(value = f64[3, 4] {{1, 0, 6, 4, -90, -3, 9, 8, 4, 4, 1, 1}}) c = add(k, z) "
             "i = constant(value = i64[3] {{1, 0, 1}}) y = align_boxes(x, c, i, size = [2, 3], {})",
             how)});
  }
  return cases;
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const auto family :
       {elementwise_cases, movement_cases, reduction_cases, contraction_cases, other_cases})
    cases = joined(cases, family());
  return cases;
}

Function parse(const Case& given) {
  const std::string text =
      fmt::format("ingot 1 function main({}) {{ {} return y }}", given.inputs, given.body);
  return std::move(graph::parse(text, "case", ops::all_operators()).main());
}

/// Takes the inputs of a function and then an adjoint for each result, and gives each input's gradient.
Function transposed(const Function& source, const std::vector<TensorType>& adjoint_types) {
  Function function;
  graph::Builder builder(*function.body);
  const auto add_inputs = [&](const std::vector<TensorType>& types) {
    return mapped(types, [&](const TensorType& type) {
      return builder.term(function.add_input(fmt::format("x{}", function.input_names.size()), type));
    });
  };
  const Terms inputs = add_inputs(graph::types_of(source.body->arguments()));
  const Terms adjoints = add_inputs(adjoint_types);
  const Terms gradients = ops::pull_back(inputs, ops::scalar_like(inputs[0], 1), [&](const Terms& x) {
    std::map<const graph::Value*, Term> copies;
    for (std::size_t i = 0; i < x.size(); ++i) copies[source.body->arguments()[i]] = x[i];
    Term total = ops::scalar_like(x[0], 0);
    for (const graph::Node& node : source.body->nodes()) {
      const Terms operands =
          mapped(node.operands(), [&](const graph::Value* value) { return copies.at(value); });
      if (node.as<graph::Yield>() == nullptr) {
        copies[node.result()] = builder.term(builder.insert(node.op(), operands).result());
        continue;
      }
      for (std::size_t i = 0; i < operands.size(); ++i)
        total = total + ops::unbroadcast(operands[i] * ops::reshape(adjoints[i], operands[i].shape()), total);
    }
    return total;
  });
  Terms results;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    results.push_back(gradients[i] ? gradients[i] : ops::zeros(inputs[i], inputs[i].shape()));
    EXPECT_EQ(results.back().type(), inputs[i].type());
    function.output_names.push_back(fmt::format("y{}", i));
  }
  builder.yield(results);
  graph::verify(function);
  return function;
}

Tensors gradients_of(const Function& function, const Tensors& inputs, const Tensors& adjoints) {
  return interpreter::run(transposed(function, mapped(adjoints, std::mem_fn(&Tensor::type))),
                          joined(inputs, adjoints));
}

double dot(const Tensors& left, const Tensors& right) {
  double total = 0;
  for (std::size_t i = 0; i < left.size(); ++i) {
    const std::vector<double> items = left[i].reals();
    total = std::inner_product(items.begin(), items.end(), right[i].reals().begin(), total);
  }
  return total;
}

class Gradient : public testing::Test {
 protected:
  Tensor random(const Integers& shape) {
    std::vector<double> items(product(to_shape(shape)).value());
    for (double& item : items) item = std::uniform_real_distribution(-1.0, 1.0)(engine_);
    return Tensor::of_reals(DType::f64, shape, items);
  }

  /// Compares slopes along a random direction for each input, and goes on to the gradient's own gradient.
  void check(const Function& function, const Tensors& inputs, int orders) {
    const Tensors adjoints =
        mapped(interpreter::run(function, inputs), [&](const Tensor& y) { return random(y.shape()); });
    const Function backward = transposed(function, mapped(adjoints, std::mem_fn(&Tensor::type)));
    const Tensors gradients = interpreter::run(backward, joined(inputs, adjoints));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensor direction = random(inputs[i].shape());
      const auto value_at = [&](double distance) {
        std::vector<double> items = inputs[i].reals();
        std::ranges::transform(items, direction.reals(), items.begin(),
                               [&](double x, double way) { return x + (way * distance); });
        Tensors moved = inputs;
        moved[i] = Tensor::of_reals(DType::f64, direction.shape(), items);
        return dot(interpreter::run(function, moved), adjoints);
      };
      constexpr double step = 1e-6;
      const double slope = (value_at(step) - value_at(-step)) / (2 * step);
      EXPECT_NEAR(dot({gradients[i]}, {direction}), slope, 1e-6 * (1 + std::abs(slope)))
          << "input " << i << ", " << orders << " to go";
    }
    if (orders > 1) check(backward, joined(inputs, adjoints), orders - 1);
  }

 private:
  std::mt19937 engine_{6};  // NOLINT(bugprone-random-generator-seed)
};

TEST_F(Gradient, AgreesWithFiniteDifferencesTwice) {
  for (const Case& given : all_cases()) {
    SCOPED_TRACE(given.body);
    const Function function = parse(given);
    const Tensors inputs = mapped(function.body->arguments(), [&](const graph::Value* input) {
      return random(mapped(input->shape(), [](const Dim& dim) {
        return dim.is_symbol() ? extents.at(dim.name()) : dim.value();
      }));
    });
    try {
      check(function, inputs, 2);
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST_F(Gradient, IsTestedForEveryOperator) {
  std::set<std::string_view> untested;
  for (const graph::Op& op : ops::all_operators()) {
    // Operators on regions and objects have no rule of their own: the gradient pass handles them.
    if (!op->takes_objects()) untested.insert(op->name());
  }
  // These have no operand, no float result, or a region.
  for (const char* name :
       {"dims", "iota", "equal", "less_equal", "and", "or", "xor", "not", "shift_left", "shift_right",
        "argsort", "find_true", "suppress", "read_dim", "fused", "requantize", "random_key", "fold_in"})
    untested.erase(name);
  // These serve only inference with weights in block formats.
  for (const char* name : {"decode_blocks", "round_blocks", "encode_activations", "block_product"})
    untested.erase(name);
  // These serve only generation.
  for (const char* name : {"write_cache", "attend_pages", "merge_splits"}) untested.erase(name);
  for (const Case& given : all_cases()) {
    const Function function = parse(given);
    for (const graph::Node& node : function.body->nodes()) untested.erase(node.op()->name());
  }
  EXPECT_EQ(untested, std::set<std::string_view>());
}

TEST_F(Gradient, OfProductsIsExactTwiceAtZeros) {
  const Tensor x = Tensor::of_reals(DType::f64, {4, 4}, {2, 3, 5, 7, 2, 0, 3, 5, 0, 2, 0, 3, 0, 0, 2, 0});
  for (const char* body : {"y = reduce_product(x, axes = [1])", "y = cumulative_product(x, axis = 1)",
                           "p = constant(value = i64[4, 4] {0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 1, 2, 2, 2, 2}) "
                           "y = scatter_product(x, p, x, axis = 1)"}) {
    SCOPED_TRACE(body);
    check(parse({"x: f64[4, 4]", body}), {x}, 2);
  }
}

TEST_F(Gradient, IsPyTorchsAtTiesZerosAndExtremes) {
  struct Corner {
    std::string body;
    Integers shape;
    std::vector<double> x;
    std::vector<double> expected;
  };
  const std::string window = "size = [2], strides = [1], dilations = [1], before = [0], after = [0]";
  const std::vector<Corner> corners{
      {"y = relu(x)", {2}, {0, 1}, {0, 1}},
      {"z = stop_gradient(x) y = multiply(x, z)", {1}, {3}, {3}},
      {"y = reduce_product(x, axes = [0])", {3}, {0, 1e200, 0}, {0, 0, 0}},
      {"y = absolute(x)", {3}, {-1, 0, 1}, {-1, 0, 1}},
      {"k = constant(value = f64[] {1}) y = maximum(x, k)", {3}, {0, 1, 2}, {0, 0.5, 1}},
      {"k = constant(value = f64[] {0}) y = power(x, k)", {1}, {0}, {0}},
      {"k = constant(value = f64[] {0}) y = power(k, x)", {1}, {2}, {0}},
      {"y = reduce_max(x, axes = [0])", {3}, {2, 1, 2}, {0.5, 0, 0.5}},
      {"y = max_pool(x, " + window + ")", {1, 4, 1}, {3, 3, 3, 1}, {1, 1, 1, 0}},
      {"y = reduce_product(x, axes = [1])", {2, 3}, {2, 0, 3, 0, 5, 0}, {0, 6, 0, 0, 0, 0}},
      {"y = cumulative_product(x)", {5}, {2, 0, 3, 0, 5}, {1, 8, 0, 0, 0}},
      {"y = cumulative_log_sum_exp(x)", {2}, {-1000, 1000}, {1, 1}},
      {"y = determinant(x)", {2, 2}, {1, 2, 2, 4}, {4, -2, -2, 1}},
      {"y = silu(x)", {2}, {-1000, 1000}, {0, 1}},
      {"y = gelu(x, by_tanh = true)", {2}, {-1000, 1000}, {0, 1}},
      {"z = cast(x, to = f16) y = cast(z, to = f64)", {1}, {0.3}, {1}},
  };
  for (const auto& [body, shape, x, expected] : corners) {
    const Function function = parse({"x: f64" + to_string(shape), body});
    const Tensors inputs{Tensor::of_reals(DType::f64, shape, x)};
    const Integers outputs = interpreter::run(function, inputs)[0].shape();
    const Tensor ones = Tensor::of_reals(DType::f64, {}, {1}).view(outputs, Integers(outputs.size(), 0));
    const std::vector<double> actual = gradients_of(function, inputs, {ones})[0].reals();
    for (std::size_t i = 0; i < actual.size(); ++i)
      EXPECT_NEAR(actual[i], expected[i], 1e-9) << body << " at " << i;
  }
}

}  // namespace
}  // namespace ingot
