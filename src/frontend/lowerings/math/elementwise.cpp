#include "frontend/lowerings/math/elementwise.hpp"

#include <numbers>

namespace ingot::lowerings {
namespace {

/// Extends a function of positive `x`, whose values are `magnitude`, to an odd function.
Term odd_in(Term x, Term magnitude) {
  return ops::select(is_below(x, 0), ops::negate(magnitude), ops::select(is_above(x, 0), magnitude, x));
}

/// Returns e^|x| / 2.
Term half_exp(Term x) {
  const Term root = ops::exp(ops::absolute(x) * 0.5);
  return root * 0.5 * root;
}

/// Returns log(1 + excess), where 1 + excess approaches `2 * size` as `size` grows. For a huge `size`,
/// `excess` may have overflowed, so the result is computed as log(size) + log(2).
Term log_near_double(Term size, Term excess) {
  const Term is_huge = is_above(size, 1e9);  // from here on, x^2 + 1 is x^2 even in f64
  const Term doubling = keep(is_huge, ops::scalar_like(size, std::numbers::ln2), 0);
  return ops::log1p(ops::select(is_huge, size - 1, excess)) + doubling;
}

}  // namespace

Term rounded_once(Term x, FunctionRef<Term(Term)> formula) {
  return ops::cast(formula(ops::widened(x)), x.dtype());
}

Term sign(Term x) { return odd_in(x, ops::scalar_like(x, 1)); }

Term has_sign_bit(Term x) {
  if (!is_float(x.dtype())) return is_below(x, 0);
  const Term wide = ops::widened(x);
  return is_below(ops::bitcast(wide, integer_dtype(traits(wide.dtype()).bytes, true)), 0);
}

Term divide_keeping_dims(Term x, Term y) {
  const Term quotient = x / y;
  const auto values = ops::divide.made(quotient) ? ops::symbolic_values(quotient.operands()) : std::nullopt;
  if (!values || quotient.type().elements() != 1) return quotient;
  const Dim& dividend = values->front().front();
  const Dim& divisor = values->back().front();
  if (divisor.is_constant() || !surely_at_most(0, min(dividend, divisor)) ||
      !ops::fits(dividend / divisor, quotient.dtype()))
    return quotient;
  x.builder().require_at_most(1, divisor, "an integer is divided by zero");
  return ops::dims(x.builder(), quotient.type(), {dividend / divisor});
}

Term floor_modulo(Term x, Term divisor) {
  const Term rest = ops::remainder(x, divisor);
  // If the operands are dims, each of these steps folds.
  const Term is_negative = is_below(divisor, 0);
  const Term is_opposed = is_below(ops::select(is_negative, ops::negate(rest), rest), 0);
  const Term floored = ops::select(is_opposed, rest + divisor, rest);
  if (!is_float(rest.dtype())) return floored;
  return ops::select(is_equal(rest, 0), keep(is_negative, ops::scalar_like(rest, -0.0), 0), floored);
}

Term tan(Term x) { return ops::sin(x) / ops::cos(x); }
Term asin(Term x) { return ops::atan(x / ops::sqrt((1 - x) * (x + 1))); }
Term acos(Term x) { return ops::atan(ops::sqrt((1 - x) / (x + 1))) * 2; }

Term atan2(Term y, Term x) {
  const Term rise = ops::absolute(y);
  const Term run = ops::absolute(x);
  // Neither two zeros nor two infinities have a quotient. Their slopes count as 0 and 1.
  const Term is_indeterminate =
      ops::bit_and(ops::equal(rise, run), ops::bit_or(is_equal(run, 0), is_equal(run, infinity)));
  const Term acute = ops::atan(ops::select(is_indeterminate, clamp(run, 0, 1), rise / run));
  const Term angle = ops::select(has_sign_bit(x), std::numbers::pi - acute, acute);
  return ops::select(has_sign_bit(y), ops::negate(angle), angle);
}

Term cosh(Term x) {
  const Term half = half_exp(x);
  return half + 0.25 / half;
}

Term sinh(Term x) {
  const Term size = ops::absolute(x);
  const Term growth = ops::expm1(size);
  // From 40 on, e^-|x| is negligible even in f64, and `half_exp` overflows later than `expm1` does.
  return odd_in(x, ops::select(is_below(size, 40), (growth + growth / (growth + 1)) * 0.5, half_exp(x)));
}

Term asinh(Term x) {
  const Term size = ops::absolute(x);
  const Term square = x * x;
  return odd_in(x, log_near_double(size, size + square / (ops::sqrt(square + 1) + 1)));
}

Term acosh(Term x) { return log_near_double(x, x - 1 + ops::sqrt(x - 1) * ops::sqrt(x + 1)); }

Term atanh(Term x) {
  const Term size = ops::absolute(x);
  return odd_in(x, ops::log1p(size * 2 / (1 - size)) * 0.5);
}

Term hard_sigmoid(Term x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }
Term hard_swish(Term x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Term leaky_relu(Term x, Term slope) { return ops::select(is_below(x, 0), x * slope, x); }
Term elu(Term x, double alpha) { return ops::select(is_below(x, 0), ops::expm1(x) * alpha, x); }
Term softplus(Term x) { return ops::relu(x) + ops::log1p(ops::exp(ops::negate(ops::absolute(x)))); }
Term softsign(Term x) { return x / (ops::absolute(x) + 1); }
Term mish(Term x) { return x * ops::tanh(softplus(x)); }

}  // namespace ingot::lowerings
