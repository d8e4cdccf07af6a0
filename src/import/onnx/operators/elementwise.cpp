#include "ops/elementwise.hpp"

#include "import/onnx/operators.hpp"
#include "ops/composites.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"

namespace ingot::onnx {
namespace {

using ops::scalar_like;

/// Before opset 7, the second operand may line up with the first from `axis` on, and not at its end.
Term aligned_second(Node& node) {
  const Term second = node[1];
  if (node.opset() >= 7) return second;
  node.disregard({"broadcast"});
  if (!node.has("axis")) return second;
  const std::int64_t trailing = node[0].rank() - node.axis(node[0]) - second.rank();
  return ops::reshape(second, joined(second.shape(), Shape(std::max<std::int64_t>(trailing, 0), 1)));
}

Translation unary(const ops::Function& function) {
  return [&function](Node& node) { return function(node[0]); };
}

Translation binary(const ops::Function& function) {
  return [&function](Node& node) { return function(node[0], aligned_second(node)); };
}

Translation swapped(const ops::Function& function) {
  return [&function](Node& node) { return function(aligned_second(node), node[0]); };
}

Term fold_inputs(Node& node, const ops::Function& function) {
  const Terms inputs = node.inputs();
  Term result = inputs.front();
  for (std::size_t i = 1; i < inputs.size(); ++i) result = function(result, inputs[i]);
  return result;
}

Translation variadic(const ops::Function& function) {
  return [&function](Node& node) { return fold_inputs(node, function); };
}

Term mean(Node& node) {
  const Term sum = fold_inputs(node, ops::add);
  return sum / scalar_like(sum, node.inputs().size());
}

/// A dtype that loses nothing that matters of either.
DType common_dtype(DType base, DType exponent) {
  if (base == exponent) return base;
  if (!is_float(base)) return is_float(exponent) ? DType::f64 : DType::i64;
  return exponent == DType::f64 ? exponent : arithmetic_dtype(base);
}

Term power(Node& node) {
  const Term base = node[0];
  const Term exponent = aligned_second(node);
  const DType common = common_dtype(base.dtype(), exponent.dtype());
  return ops::cast(ops::power(ops::cast(base, common), ops::cast(exponent, common)), base.dtype());
}

Term clip(Node& node) {
  Term x = node[0];
  const auto bound = [&](std::string_view name, std::size_t input) {
    return node.has(name) ? scalar_like(x, node.real(name)) : node.optional(input);
  };
  if (const Term low = bound("min", 1)) x = ops::maximum(x, as_scalar(low));
  if (const Term high = bound("max", 2)) x = ops::minimum(x, as_scalar(high));
  return x;
}

Term hard_sigmoid(Term x, double slope, double offset) {
  return ops::minimum(ops::maximum(x * slope + offset, scalar_like(x, 0)), scalar_like(x, 1));
}

Term leaky_relu(Term x, double slope) { return ops::select(ops::less(x, scalar_like(x, 0)), x * slope, x); }

Term cast(Node& node, DType to) {
  node.disregard({"saturate", "round_mode"});  // they are for 8-bit floats alone
  return ops::cast(node[0], to);
}

Terms dropout(Node& node) {
  node.disregard({"is_test", "ratio", "seed"});
  node.optional(1);  // the ratio
  if (const Term is_training = node.optional(2); is_training && known_dims(is_training) != Dims{0})
    fail("training_mode is supported only as the constant false");
  const Term x = node[0];
  if (!node.wants_output(1)) return {x};
  const DType mask = node.opset() < 10 ? x.dtype() : DType::boolean;
  return {x, ops::broadcast(ops::scalar_of(node.builder(), 1, mask), x.shape())};
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", 6, unary(ops::absolute)},
      {"Add", 6, binary(ops::add)},
      {"And", 1, binary(ops::bit_and)},
      {"Cast", 6, [](Node& node) { return cast(node, to_dtype(node.integer("to"))); }},
      {"CastLike", 15, [](Node& node) { return cast(node, node[1].dtype()); }},
      {"Ceil", 6, unary(ops::ceil)},
      {"Clip", 6, clip},
      {"Div", 6, binary(ops::divide)},
      {"Dropout", 6, dropout},
      {"Equal", 1, binary(ops::equal)},
      {"Erf", 9, unary(ops::erf)},
      {"Exp", 6, unary(ops::exp)},
      {"Floor", 6, unary(ops::floor)},
      {"Gelu", 20,
       [](Node& node) { return ops::gelu(node[0], node.choice("approximate", {"none", "tanh"}) == "tanh"); }},
      {"Greater", 1, swapped(ops::less)},
      {"GreaterOrEqual", 12, swapped(ops::less_equal)},
      {"HardSigmoid", 6,
       [](Node& node) { return hard_sigmoid(node[0], node.real("alpha", 0.2), node.real("beta", 0.5)); }},
      {"HardSwish", 14, [](Node& node) { return node[0] * hard_sigmoid(node[0], 1.0 / 6, 0.5); }},
      {"IsNaN", 9, [](Node& node) { return ops::bit_not(ops::equal(node[0], node[0])); }},
      {"LeakyRelu", 6, [](Node& node) { return leaky_relu(node[0], node.real("alpha", 0.01)); }},
      {"Less", 1, binary(ops::less)},
      {"LessOrEqual", 12, binary(ops::less_equal)},
      {"Log", 6, unary(ops::log)},
      {"Max", 6, variadic(ops::maximum)},
      {"Mean", 6, mean},
      {"Min", 6, variadic(ops::minimum)},
      {"Mul", 6, binary(ops::multiply)},
      {"Neg", 6, unary(ops::negate)},
      {"Not", 1, unary(ops::bit_not)},
      {"Or", 1, binary(ops::bit_or)},
      {"Pow", 1, power},
      {"Reciprocal", 6, [](Node& node) { return 1 / node[0]; }},
      {"Relu", 6, unary(ops::relu)},
      {"Round", 11, unary(ops::round)},
      {"Sigmoid", 6, unary(ops::sigmoid)},
      {"Sqrt", 6, unary(ops::sqrt)},
      {"Sub", 6, binary(ops::subtract)},
      {"Sum", 6, variadic(ops::add)},
      {"Tanh", 6, unary(ops::tanh)},
      {"Where", 9, [](Node& node) { return ops::select(node[0], node[1], node[2]); }},
      {"Xor", 1, binary(ops::bit_xor)},
  };
}

}  // namespace ingot::onnx
