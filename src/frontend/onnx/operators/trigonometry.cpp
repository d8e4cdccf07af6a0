// The circular and hyperbolic functions, by identities that neither cancel nor overflow before the result
// does.
#include <numbers>

#include "frontend/onnx/operators/formulas.hpp"

namespace ingot::onnx {
namespace {

using namespace formulas;

/// From here on, x^2 + 1 is x^2 even in f64.
constexpr double huge = 1e9;

Term arcsine(Term x) { return ops::atan(x / ops::sqrt((1 - x) * (x + 1))); }
Term arccosine(Term x) { return ops::atan(ops::sqrt((1 - x) / (x + 1))) * 2; }

/// e^|x| / 2.
Term half_exp(Term x) {
  const Term root = ops::exp(ops::absolute(x) * 0.5);
  return root * 0.5 * root;
}

Term hyperbolic_cosine(Term x) {
  const Term half = half_exp(x);
  return half + 0.25 / half;
}

Term hyperbolic_sine(Term x) {
  const Term size = ops::absolute(x);
  const Term growth = ops::expm1(size);
  return odd_in(x, ops::select(is_below(size, 40), (growth + growth / (growth + 1)) * 0.5, half_exp(x)));
}

/// log(1 + excess), where 1 + excess approaches twice `size`.
Term area(Term size, Term excess) {
  const Term is_huge = is_above(size, huge);
  const Term doubling = keep(is_huge, ops::scalar_like(size, std::numbers::ln2), 0);
  return ops::log1p(ops::select(is_huge, size - 1, excess)) + doubling;
}

Term area_sine(Term x) {
  const Term size = ops::absolute(x);
  const Term square = x * x;
  return odd_in(x, area(size, size + square / (ops::sqrt(square + 1) + 1)));
}

Term area_cosine(Term x) { return area(x, x - 1 + ops::sqrt(x - 1) * ops::sqrt(x + 1)); }

Term area_tangent(Term x) {
  const Term size = ops::absolute(x);
  return odd_in(x, ops::log1p(size * 2 / (1 - size)) * 0.5);
}

}  // namespace

Operators trigonometric_operators() {
  return {
      {"Acos", 7, rounded_once(arccosine)},
      {"Acosh", 9, rounded_once(area_cosine)},
      {"Asin", 7, rounded_once(arcsine)},
      {"Asinh", 9, rounded_once(area_sine)},
      {"Atan", 7, [](Node& node) { return ops::atan(node[0]); }},
      {"Atanh", 9, rounded_once(area_tangent)},
      {"Cos", 7, [](Node& node) { return ops::cos(node[0]); }},
      {"Cosh", 9, rounded_once(hyperbolic_cosine)},
      {"Sin", 7, [](Node& node) { return ops::sin(node[0]); }},
      {"Sinh", 9, rounded_once(hyperbolic_sine)},
      {"Tan", 7, rounded_once([](Term x) { return ops::sin(x) / ops::cos(x); })},
  };
}

}  // namespace ingot::onnx
