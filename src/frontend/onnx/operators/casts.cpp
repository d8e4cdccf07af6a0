// Casts, with ONNX's saturation and rounding for the narrow dtypes.
#include "frontend/onnx/operators/common.hpp"

namespace ingot::onnx {
namespace {

Term as_float(Term x) { return x.dtype() == DType::f64 ? x : ops::cast(x, DType::f32); }

/// Casts to f8e8m0, whose values are powers of two. The sign is ignored, since ONNX leaves it unspecified.
Term to_power_of_two(Term x, std::string_view rounding, bool saturates) {
  constexpr DType format = DType::f8e8m0;
  const Term size = ops::absolute(as_float(x));
  const Term clamped = clamp(size, lowest_value(format), highest_value(format));
  Term power = ops::cast(ops::cast(clamped, format), clamped.dtype());
  if (rounding == "up") power = ops::select(ops::less(power, clamped), power * 2, power);
  if (rounding == "down") power = ops::select(ops::less(clamped, power), power * 0.5, power);
  if (!saturates) power = keep(ops::equal(clamped, size), power, std::numeric_limits<double>::quiet_NaN());
  return ops::cast(power, format);
}

/// ONNX does not specify what a float that is out of range becomes. Its reference implementation gives 0.
Term to_narrow_integer(Term x, DType to) {
  const Term is_above_lowest = is_above(x, lowest_value(to) - 1);
  return ops::cast(keep(ops::bit_and(is_above_lowest, is_below(x, highest_value(to) + 1)), x, 0), to);
}

Term cast(Node& node, DType to) {
  const Term x = node[0];
  const bool saturates = node.flag("saturate", true);
  const std::string_view rounding = node.choice("round_mode", {"up", "down", "nearest"});
  if (to == DType::f8e8m0) return to_power_of_two(x, rounding, saturates);
  if (is_narrow_integer(to) && is_float(x.dtype())) return to_narrow_integer(as_float(x), to);
  if (!saturates || !is_float(to) || traits(to).bits != 8) return ops::cast(x, to);

  const Term wide = as_float(x);
  const Term clamped = clamp(wide, lowest_value(to), highest_value(to));
  // Before opset 24, the formats without a negative zero turned an infinity into NaN even when saturating.
  const bool spares_infinity = node.opset() < 24 && traits(to).specials == Specials::negative_zero;
  return ops::cast(
      spares_infinity ? ops::select(is_below(ops::absolute(wide), infinity), clamped, wide) : clamped, to);
}

}  // namespace

Operators cast_operators() {
  return {
      {"BitCast", 26, [](Node& node) { return ops::bitcast(node[0], to_dtype(node.integer("to"))); }},
      {"Cast", 6, [](Node& node) { return cast(node, to_dtype(node.integer("to"))); }},
      {"CastLike", 15, [](Node& node) { return cast(node, node[1].dtype()); }},
  };
}

}  // namespace ingot::onnx
