// TOSA's elementwise operators and conversions. Integers are signless: an operator says how it reads them.
#include "frontend/lowerings/quantized/fixed_point.hpp"
#include "frontend/tosa/node.hpp"

namespace ingot::tosa {
namespace {

using ops::cast;
using ops::scalar_like;

auto plain(const ops::Function& function) {
  return [&](Node& node) { return function(node.operands()); };
}

auto swapped(const ops::Function& function) {
  return [&](Node& node) { return function(node[1], node[0]); };
}

auto extreme(const ops::Function& function) {
  return [&](Node& node) {
    const Term x = node[0];
    const Term y = node[1];
    if (!ignores_nan(node)) return function(x, y);
    return function(ops::select(is_number(x), x, y), ops::select(is_number(y), y, x));
  };
}

Term integer(Term x) {
  if (!is_integer(x.dtype())) fail("it has {} where it takes integers", x.type());
  return x;
}

DType without_sign(DType dtype) { return integer_dtype(static_cast<int>(size_of(dtype)), false); }
Term as_unsigned(Term x) { return ops::bitcast(integer(x), without_sign(x.dtype())); }

Term clamp_between(Node& node) {
  Term x = node[0];
  const bool is_older =
      node.has("min_fp") && node.has("max_fp") && node.has("min_int") && node.has("max_int");
  const std::string suffix = !is_older ? "val" : is_float(x.dtype()) ? "fp" : "int";
  const auto bound = [&](const std::string& name) {
    const Term given = as_scalar(ops::constant(node.builder(), node.tensor(name + suffix)));
    // An older bound is an i64, whatever the tensor's dtype.
    const bool may_wrap = is_older && is_integer(x.dtype()) && size_of(x.dtype()) < 8;
    return may_wrap ? fixed_point::saturate(given, x.dtype()) : cast(given, x.dtype());
  };
  const Term low = bound("min_");
  if (ignores_nan(node)) x = ops::select(is_number(x), x, low);
  const Term raised = ops::maximum(x, low);
  return ops::minimum(raised, bound("max_"));
}

Term multiply(Node& node) {
  const DType dtype = node.result_dtype();
  const bool has_shift = node.has("shift") || node.operands().size() > 2;
  const Term shift = has_shift ? as_scalar(node.operand_or(2, "shift")) : Term();
  if (!shift || dtype != node[0].dtype() || is_float(dtype) || known_dims(shift) == Shape{0})
    return cast(node[0], dtype) * cast(node[1], dtype);
  const Term product = cast(node[0], DType::i64) * cast(node[1], DType::i64);
  return cast(fixed_point::rounding_shift(product, cast(shift, DType::i64)), dtype);
}

Term negate(Node& node) {
  const Term x = node[0];
  const DType wide = size_of(x.dtype()) < 4 && !is_float(x.dtype()) ? DType::i32 : x.dtype();
  const Term zeros = node.zero_point(1, "input_zp", wide) + node.zero_point(2, "output_zp", wide);
  return is_float(wide) ? ops::negate(x) : fixed_point::saturate(zeros - cast(x, wide), x.dtype());
}

Term shift_arithmetically(Node& node) {
  return node.flag("round") ? fixed_point::rounding_shift(node[0], node[1])
                            : ops::shift_right(node[0], node[1]);
}

Term shift_logically(Node& node) {
  return ops::bitcast(ops::shift_right(as_unsigned(node[0]), as_unsigned(node[1])), node[0].dtype());
}

Term table(Node& node) {
  const Term x = integer(node[0]);
  const Term entries = node.operand_or(1, "table");
  if (size_of(x.dtype()) > 2) fail("it takes i8 or i16, not {}", x.type());
  return size_of(x.dtype()) == 1 ? fixed_point::look_up(entries, x) : fixed_point::interpolate(entries, x);
}

/// Translates `cast`. A float is rounded to the nearest integer, and saturates.
Term convert(Node& node) {
  const DType dtype = node.result_dtype();
  const Term x = node.flag("input_unsigned") ? as_unsigned(node[0]) : node[0];
  if (!is_float(x.dtype()) || !is_integer(dtype)) return cast(x, dtype);
  const Term nearest = ops::round(ops::widened(x));
  if (size_of(dtype) < 4) return fixed_point::saturate(nearest, dtype);
  // No float equals the greatest integer of 32 bits or more, but one equals its successor.
  const Term least = ops::constant(node.builder(), Tensor::of_reals(dtype, {}, {lowest_value(dtype)}));
  const Term raised = ops::maximum(nearest, scalar_like(nearest, lowest_value(dtype)));
  return ops::select(is_below(nearest, highest_value(dtype) + 1), cast(raised, dtype), ops::bit_not(least));
}

Term rescale(Node& node) {
  const Term x = node.flag("input_unsigned") ? as_unsigned(node[0]) : integer(node[0]);
  const DType declared = node.result_dtype();
  if (!is_integer(declared) || size_of(declared) > 4) fail("it cannot give {}", declared);
  const DType dtype = node.flag("output_unsigned") ? without_sign(declared) : declared;

  const bool is_per_channel = node.flag("per_channel");
  const auto parameter = [&](std::size_t number, std::string_view name) {
    const Term given = integer(node.operand_or(number, name));
    return is_per_channel ? of_rank(given, 1) : as_scalar(given);
  };
  // The exact result is among those that INEXACT_ROUND allows.
  const bool asks_twice =
      node.choice("rounding_mode", {"SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"}) == "DOUBLE_ROUND" ||
      node.flag("double_round");
  const auto rounds =
      node.flag("scale32") && asks_twice ? fixed_point::Rounds::twice : fixed_point::Rounds::once;

  const DType wide = size_of(x.dtype()) < 4 ? DType::i32 : x.dtype();
  const Term centred = cast(x, wide) - cast(node.zero_point(3, "input_zp", x.dtype()), wide);
  const Term scaled = fixed_point::scale(centred, parameter(1, "multiplier"), parameter(2, "shift"), rounds);
  const Term moved = scaled + cast(node.zero_point(4, "output_zp", dtype), DType::i64);
  return ops::bitcast(fixed_point::saturate(moved, dtype), declared);
}

Term count_leading_zeros(Node& node) {
  return traits(node[0].dtype()).bits - fixed_point::bit_length(integer(node[0]));
}

Term reciprocal_sqrt(Node& node) { return cast(1 / ops::sqrt(ops::widened(node[0])), node[0].dtype()); }

}  // namespace

Operators elementwise_operators() {
  return {
      {"abs", plain(ops::absolute)},
      {"add", plain(ops::add)},
      {"arithmetic_right_shift", shift_arithmetically},
      {"bitwise_and", plain(ops::bit_and)},
      {"bitwise_not", plain(ops::bit_not)},
      {"bitwise_or", plain(ops::bit_or)},
      {"bitwise_xor", plain(ops::bit_xor)},
      {"cast", convert},
      {"ceil", plain(ops::ceil)},
      {"clamp", clamp_between},
      {"clz", count_leading_zeros},
      {"cos", plain(ops::cos)},
      {"div", plain(ops::divide), Version::older},
      {"equal", plain(ops::equal)},
      {"erf", plain(ops::erf)},
      {"exp", plain(ops::exp)},
      {"floor", plain(ops::floor)},
      {"greater", swapped(ops::less)},
      {"greater_equal", swapped(ops::less_equal)},
      {"int_div", plain(ops::divide), Version::older},
      {"intdiv", plain(ops::divide)},
      {"log", plain(ops::log)},
      {"logical_and", plain(ops::bit_and)},
      {"logical_left_shift", plain(ops::shift_left)},
      {"logical_not", plain(ops::bit_not)},
      {"logical_or", plain(ops::bit_or)},
      {"logical_right_shift", shift_logically},
      {"logical_xor", plain(ops::bit_xor)},
      {"maximum", extreme(ops::maximum)},
      {"minimum", extreme(ops::minimum)},
      {"mul", multiply},
      {"negate", negate},
      {"pow", plain(ops::power)},
      {"reciprocal", [](Node& node) { return 1 / node[0]; }},
      {"rescale", rescale},
      {"rsqrt", reciprocal_sqrt},
      {"select", plain(ops::select)},
      {"sigmoid", plain(ops::sigmoid)},
      {"sin", plain(ops::sin)},
      {"sub", plain(ops::subtract)},
      {"table", table},
      {"tanh", plain(ops::tanh)},
  };
}

}  // namespace ingot::tosa
