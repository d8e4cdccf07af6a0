#include "frontend/onnx/operators/formulas.hpp"

namespace ingot::onnx {
namespace {

using namespace formulas;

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

/// A dim that may be 0 is required not to be, as it would fail anyway, and then the quotient is a dim too.
Term divide(Node& node) {
  const Term quotient = node[0] / aligned_second(node);
  const auto values = ops::divide.made(quotient) ? ops::symbolic_values(quotient.operands()) : std::nullopt;
  if (!values || quotient.type().elements() != 1) return quotient;
  const Dim& dividend = values->front().front();
  const Dim& divisor = values->back().front();
  if (divisor.is_constant() || !surely_at_most(0, min(dividend, divisor)) ||
      !ops::fits(dividend / divisor, quotient.dtype()))
    return quotient;
  node.builder().require_at_most(1, divisor, "an integer is divided by zero");
  return ops::dims(node.builder(), quotient.type(), {dividend / divisor});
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

Term is_infinite(Node& node) {
  const Term x = ops::widened(node[0]);
  const auto detect = [&](std::string_view name, double value) {
    return node.flag(name, true) ? is_equal(x, value) : zeros(node.builder(), DType::boolean, x.shape());
  };
  const Term is_positive = detect("detect_positive", infinity);
  return ops::bit_or(is_positive, detect("detect_negative", -infinity));
}

Term modulo(Node& node) {
  const Term divisor = node[1];
  const Term rest = ops::remainder(node[0], divisor);
  if (node.flag("fmod")) return rest;
  // The result takes the divisor's sign. For dims, each step here is known as the model is compiled.
  const Term is_negative = is_below(divisor, 0);
  const Term is_opposed = is_below(ops::select(is_negative, ops::negate(rest), rest), 0);
  const Term floored = ops::select(is_opposed, rest + divisor, rest);
  if (!is_float(rest.dtype())) return floored;
  return ops::select(is_equal(rest, 0), keep(is_negative, scalar_like(rest, -0.0), 0), floored);
}

Term bit_shift(Node& node) {
  if (!node.has("direction")) fail("its attribute direction is missing");
  const bool is_left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return (is_left ? ops::shift_left : ops::shift_right)(node[0], node[1]);
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", 6, unary(ops::absolute)},
      {"Add", 6, binary(ops::add)},
      {"And", 1, binary(ops::bit_and)},
      {"BitShift", 11, bit_shift},
      {"BitwiseAnd", 18, binary(ops::bit_and)},
      {"BitwiseNot", 18, unary(ops::bit_not)},
      {"BitwiseOr", 18, binary(ops::bit_or)},
      {"BitwiseXor", 18, binary(ops::bit_xor)},
      {"Ceil", 6, unary(ops::ceil)},
      {"Clip", 6, clip},
      {"Div", 6, divide},
      {"Equal", 1, binary(ops::equal)},
      {"Erf", 9, unary(ops::erf)},
      {"Exp", 6, unary(ops::exp)},
      {"Expm1", 29, unary(ops::expm1)},
      {"Floor", 6, unary(ops::floor)},
      {"Greater", 1, swapped(ops::less)},
      {"GreaterOrEqual", 12, swapped(ops::less_equal)},
      {"IsInf", 10, is_infinite},
      {"IsNaN", 9, [](Node& node) { return ops::bit_not(ops::equal(node[0], node[0])); }},
      {"Less", 1, binary(ops::less)},
      {"LessOrEqual", 12, binary(ops::less_equal)},
      {"Log", 6, unary(ops::log)},
      {"Log1p", 29, unary(ops::log1p)},
      {"Max", 6, variadic(ops::maximum)},
      {"Mean", 6, mean},
      {"Min", 6, variadic(ops::minimum)},
      {"Mod", 10, modulo},
      {"Mul", 6, binary(ops::multiply)},
      {"Neg", 6, unary(ops::negate)},
      {"Not", 1, unary(ops::bit_not)},
      {"Or", 1, binary(ops::bit_or)},
      {"Pow", 1, power},
      {"Reciprocal", 6, [](Node& node) { return 1 / node[0]; }},
      {"Relu", 6, unary(ops::relu)},
      {"Round", 11, unary(ops::round)},
      {"Sigmoid", 6, unary(ops::sigmoid)},
      {"Sign", 9, [](Node& node) { return odd_in(node[0], scalar_like(node[0], 1)); }},
      {"Sqrt", 6, unary(ops::sqrt)},
      {"Sub", 6, binary(ops::subtract)},
      {"Sum", 6, variadic(ops::add)},
      {"Tanh", 6, unary(ops::tanh)},
      {"Where", 9, [](Node& node) { return ops::select(node[0], node[1], node[2]); }},
      {"Xor", 1, binary(ops::bit_xor)},
  };
}

}  // namespace ingot::onnx
