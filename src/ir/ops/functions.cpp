// The table of elementwise functions, each with its scalar definition and its derivative. Where a function is
// not differentiable, the derivative follows PyTorch's convention.
#include <numbers>

#include "ir/kernel/builder.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"

namespace ingot::ops {
namespace {

/// Returns the divisor, after a run-time check that an integer divisor is not zero.
Val checked_divisor(Val divisor) {
  if (!is_float(divisor.dtype())) divisor.builder().expect(divisor != 0, "an integer is divided by zero");
  return divisor;
}

/// The remainder with the sign of the dividend, as in C.
Val truncated_remainder(Val dividend, Val divisor) {
  return is_float(dividend.dtype()) ? float_remainder(dividend, divisor)
                                    : dividend % checked_divisor(divisor);
}

Val last_bit(Val x) { return traits(x.dtype()).bits - 1; }
/// Whether a shift count is negative, or at least the bit width.
Val shifts_all_out(Val count) { return (count & last_bit(count)) != count; }

Val shifted_left(Val x, Val count) {
  return kernel::select(shifts_all_out(count), 0, x << (count & last_bit(x)));
}

Val shifted_right(Val x, Val count) {
  return kernel::select(shifts_all_out(count), x >> last_bit(x) >> 1, x >> (count & last_bit(x)));
}

Term is_positive(Term x) { return less(scalar_like(x, 0), x); }

/// The derivative of `minimum` and `maximum`. Equal operands get half each.
Terms extremum_derivative(const Terms& x, Term y, Term dy) {
  const Term share = select(equal(x[0], x[1]), dy * 0.5, dy);
  return {masked(equal(x[0], y), share), masked(equal(x[1], y), share)};
}

/// The derivative of `power`. x⁰ does not change with x, nor 0ⁿ with n, though the usual formulas are NaN
/// there.
Terms power_derivative(const Terms& x, Term y, Term dy) {
  const Term one = scalar_like(y, 1);
  // A constant exponent stays constant, so that the simplifier recognizes the derivative of a square.
  const auto known = splat_value(x[1]);
  const Term lowered =
      known && *known != 0 ? scalar_like(y, *known - 1) : select(is_zero(x[1]), one, x[1] - 1);
  return {dy * x[1] * power(x[0], lowered), dy * y * log(select(is_zero(x[0]), one, x[0]))};
}

constexpr bool any_dtype(DType /*dtype*/) { return true; }
/// Narrow integers are moved, compared and cast, but have no arithmetic.
bool is_whole_bytes(DType dtype) { return is_integer(dtype) && !is_narrow(dtype); }
constexpr Signature floats{"floats", is_float};
constexpr Signature numbers{"numbers", [](DType dtype) { return is_float(dtype) || is_whole_bytes(dtype); }};
constexpr Signature integers{"integers", is_whole_bytes};
constexpr Signature bits{"integers or booleans",
                         [](DType dtype) { return dtype == DType::boolean || is_whole_bytes(dtype); }};
constexpr Signature anything{"anything", any_dtype};
constexpr Signature comparison{"anything", any_dtype, true};
constexpr Signature choice{"anything", any_dtype, false, true};

}  // namespace

constexpr Function add{"add", numbers, +[](Val x, Val y) { return x + y; },
                       [](const Terms&, Term, Term dy) -> Terms { return {dy, dy}; }};
constexpr Function subtract{"subtract", numbers, +[](Val x, Val y) { return x - y; },
                            [](const Terms&, Term, Term dy) -> Terms { return {dy, negate(dy)}; }};
constexpr Function multiply{"multiply", numbers, +[](Val x, Val y) { return x * y; },
                            [](const Terms& x, Term, Term dy) -> Terms { return {dy * x[1], dy * x[0]}; }};
constexpr Function divide{
    "divide", numbers, +[](Val x, Val y) { return x / checked_divisor(y); },
    [](const Terms& x, Term y, Term dy) -> Terms { return {dy / x[1], negate(dy / x[1] * y)}; },
    Cost::costly};
constexpr Function remainder{
    "remainder", numbers, truncated_remainder,
    [](const Terms& x, Term y, Term dy) -> Terms { return {dy, dy * round((y - x[0]) / x[1])}; },
    Cost::costly};
constexpr Function negate{"negate", numbers, +[](Val x) { return -x; },
                          [](const Terms&, Term, Term dy) -> Terms { return {negate(dy)}; }};
constexpr Function absolute{"absolute", numbers, kernel::abs, [](const Terms& x, Term y, Term dy) -> Terms {
                              return {masked(is_positive(y), select(is_positive(x[0]), dy, negate(dy)))};
                            }};
constexpr Function minimum{"minimum", anything, kernel::min, extremum_derivative};
constexpr Function maximum{"maximum", anything, kernel::max, extremum_derivative};
constexpr Function relu{"relu", numbers, +[](Val x) { return max(x, 0); },
                        [](const Terms&, Term y, Term dy) -> Terms { return {masked(is_positive(y), dy)}; }};
constexpr Function power{"power", numbers, kernel::pow, power_derivative, Cost::costly};

constexpr Function floor{"floor", floats, kernel::floor};
constexpr Function ceil{"ceil", floats, kernel::ceil};
constexpr Function round{"round", floats, kernel::round};
constexpr Function sqrt{"sqrt", floats, kernel::sqrt,
                        [](const Terms&, Term y, Term dy) -> Terms { return {dy * 0.5 / y}; }, Cost::costly};
constexpr Function exp{"exp", floats, kernel::exp,
                       [](const Terms&, Term y, Term dy) -> Terms { return {dy * y}; }, Cost::costly};
constexpr Function log{"log", floats, kernel::log,
                       [](const Terms& x, Term, Term dy) -> Terms { return {dy / x[0]}; }, Cost::costly};
constexpr Function expm1{"expm1", floats, kernel::expm1,
                         [](const Terms&, Term y, Term dy) -> Terms { return {dy * (y + 1)}; }, Cost::costly};
constexpr Function log1p{"log1p", floats, kernel::log1p,
                         [](const Terms& x, Term, Term dy) -> Terms { return {dy / (x[0] + 1)}; },
                         Cost::costly};
constexpr Function sin{"sin", floats, kernel::sin,
                       [](const Terms& x, Term, Term dy) -> Terms { return {dy * cos(x[0])}; }, Cost::costly};
constexpr Function cos{"cos", floats, kernel::cos,
                       [](const Terms& x, Term, Term dy) -> Terms { return {negate(dy * sin(x[0]))}; },
                       Cost::costly};
constexpr Function atan{"atan", floats, kernel::atan,
                        [](const Terms& x, Term, Term dy) -> Terms { return {dy / (x[0] * x[0] + 1)}; },
                        Cost::costly};
constexpr Function tanh{"tanh", floats, kernel::tanh,
                        [](const Terms&, Term y, Term dy) -> Terms { return {dy * (1 - y * y)}; },
                        Cost::costly};
constexpr Function erf{"erf", floats, kernel::erf,
                       [](const Terms& x, Term, Term dy) -> Terms {
                         return {dy * exp(negate(x[0] * x[0])) * (2 * std::numbers::inv_sqrtpi)};
                       },
                       Cost::costly};
constexpr Function sigmoid{"sigmoid", floats, kernel::sigmoid,
                           [](const Terms&, Term y, Term dy) -> Terms { return {dy * y * (1 - y)}; },
                           Cost::costly};

constexpr Function equal{"equal", comparison, +[](Val x, Val y) { return x == y; }};
constexpr Function less{"less", comparison, +[](Val x, Val y) { return x < y; }};
constexpr Function less_equal{"less_equal", comparison, +[](Val x, Val y) { return x <= y; }};
constexpr Function bit_and{"and", bits, +[](Val x, Val y) { return x & y; }};
constexpr Function bit_or{"or", bits, +[](Val x, Val y) { return x | y; }};
constexpr Function bit_xor{"xor", bits, +[](Val x, Val y) { return x ^ y; }};
constexpr Function bit_not{"not", bits, +[](Val x) { return ~x; }};
constexpr Function shift_left{"shift_left", integers, shifted_left};
constexpr Function shift_right{"shift_right", integers, shifted_right};
constexpr Function select{"select", choice, kernel::select, [](const Terms& x, Term, Term dy) -> Terms {
                            return {{}, masked(x[0], dy), select(x[0], scalar_like(dy, 0), dy)};
                          }};

constexpr std::array listed_functions{
    &add,        &subtract, &multiply, &divide,  &remainder, &negate,     &absolute,    &minimum, &maximum,
    &relu,       &power,    &floor,    &ceil,    &round,     &sqrt,       &exp,         &log,     &expm1,
    &log1p,      &sin,      &cos,      &atan,    &tanh,      &erf,        &sigmoid,     &equal,   &less,
    &less_equal, &bit_and,  &bit_or,   &bit_xor, &bit_not,   &shift_left, &shift_right, &select};
constexpr std::span<const Function* const> all_functions = listed_functions;

}  // namespace ingot::ops
