// Elementwise arithmetic, comparisons and logic.
#include "frontend/lowerings/math/elementwise.hpp"
#include "frontend/onnx/operators/common.hpp"

namespace ingot::onnx {
namespace {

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

Term fold_left(Node& node, const ops::Function& function, const Terms& inputs) {
  Term result = inputs.front();
  for (const Term next : part(inputs, 1, inputs.size()))
    result = node.translator().broadcast_names.abbreviated(function(result, next)).tensor();
  return result;
}

Translation variadic(const ops::Function& function) {
  return [&function](Node& node) { return fold_left(node, function, node.inputs()); };
}

/// Narrow floats are summed in f32, because their sum may overflow where their mean does not.
Term mean(Node& node) {
  const Term sum = fold_left(node, ops::add, mapped(node.inputs(), ops::widened));
  return ops::cast(sum / ops::scalar_like(sum, node.inputs().size()), node[0].dtype());
}

/// Returns a dtype in which a power of mixed operands can be computed without loss.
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
    return node.has(name) ? ops::scalar_like(x, node.real(name)) : node.optional(input);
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
  return node.flag("fmod") ? ops::remainder(node[0], node[1]) : floor_modulo(node[0], node[1]);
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
      {"Acos", 7, widening(acos)},
      {"Acosh", 9, widening(acosh)},
      {"Add", 6, binary(ops::add)},
      {"And", 1, binary(ops::bit_and)},
      {"Asin", 7, widening(asin)},
      {"Asinh", 9, widening(asinh)},
      {"Atan", 7, unary(ops::atan)},
      {"Atanh", 9, widening(atanh)},
      {"BitShift", 11, bit_shift},
      {"BitwiseAnd", 18, binary(ops::bit_and)},
      {"BitwiseNot", 18, unary(ops::bit_not)},
      {"BitwiseOr", 18, binary(ops::bit_or)},
      {"BitwiseXor", 18, binary(ops::bit_xor)},
      {"Ceil", 6, unary(ops::ceil)},
      {"Clip", 6, clip},
      {"Cos", 7, unary(ops::cos)},
      {"Cosh", 9, widening(cosh)},
      {"Div", 6, [](Node& node) { return divide_keeping_dims(node[0], aligned_second(node)); }},
      {"Equal", 1, binary(ops::equal)},
      {"Erf", 9, unary(ops::erf)},
      {"Exp", 6, unary(ops::exp)},
      {"Expm1", 29, unary(ops::expm1)},
      {"Floor", 6, unary(ops::floor)},
      {"Greater", 1, swapped(ops::less)},
      {"GreaterOrEqual", 12, swapped(ops::less_equal)},
      {"IsInf", 10, is_infinite},
      {"IsNaN", 9, [](Node& node) { return is_nan(node[0]); }},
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
      {"Sign", 9, [](Node& node) { return sign(node[0]); }},
      {"Sin", 7, unary(ops::sin)},
      {"Sinh", 9, widening(sinh)},
      {"Sqrt", 6, unary(ops::sqrt)},
      {"Sub", 6, binary(ops::subtract)},
      {"Sum", 6, variadic(ops::add)},
      {"Tan", 7, widening(tan)},
      {"Tanh", 6, unary(ops::tanh)},
      {"Where", 9, [](Node& node) { return ops::select(node[0], node[1], node[2]); }},
      {"Xor", 1, binary(ops::bit_xor)},
  };
}

}  // namespace ingot::onnx
