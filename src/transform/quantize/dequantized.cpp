#include "transform/quantize/dequantized.hpp"

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/elementwise.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::passes {

using namespace ops;

namespace {

/// Whether `x` is computed from constants alone, in a few steps.
bool depends_only_on_constants(Term x) {
  constexpr std::size_t most_values = 64;
  const Terms values = upstream_of(x, most_values + 1, [](Term, Term) { return true; });
  return values.size() <= most_values &&
         std::ranges::all_of(values, [](Term each) { return each.value()->producer() != nullptr; });
}

}  // namespace

std::optional<QuantizedValue> QuantizedValue::of(Term x) {
  const auto* op = x.made_by<Dequantize>();
  if (op == nullptr || !is_integer(x.operand(0).dtype()) || size_of(x.operand(0).dtype()) > 2)
    return std::nullopt;
  return QuantizedValue{x.operand(0), x.operand(1), x.operand(2), op->granularity, op->accumulator};
}

// Flipping the top bit shifts both the quantized values and the zero points by half their range.
QuantizedValue QuantizedValue::with_sign(bool is_signed) const {
  const int bytes = traits(integers.dtype()).bytes;
  const DType wanted = integer_dtype(bytes, is_signed);
  const auto convert = [&](Term x) {
    if (x.dtype() == wanted || (is_narrow(x.dtype()) && !is_signed_integer(x.dtype())))
      return cast(x, wanted);
    x = bitcast(widened(x), wanted);
    if (is_signed_integer(integers.dtype()) == is_signed) return x;
    return bit_xor(x, scalar_like(x, is_signed ? lowest_value(wanted) : 1 << ((8 * bytes) - 1)));
  };
  const Term new_zero = precomputed(convert(zero));
  const auto* source = integers.made_by<Quantize>();
  const bool can_requantize = source != nullptr && integers.dtype() != wanted && !is_narrow(integers.dtype());
  const Term new_integers = can_requantize
                                ? integers.builder().add(*source, {integers.operand(0), integers.operand(1),
                                                                   precomputed(convert(integers.operand(2)))})
                                : precomputed(convert(integers));
  return {new_integers, scale, new_zero, granularity, accumulator};
}

bool is_lowered_dequantize(Term x) {
  for (const Function* step : {&multiply, &subtract}) {
    if (step->made(x) && is_constant_row(x.operand(1))) x = x.operand(0);
  }
  return x.made_by<Cast>() != nullptr && is_float(x.dtype()) && is_integer(x.operand(0).dtype()) &&
         size_of(x.operand(0).dtype()) <= 2;
}

bool is_all(Term x, double value) {
  return all_elements(x, [&](double element) { return element == value; });
}

Term precomputed(Term x) {
  if (x.made_by<Constant>() != nullptr || !depends_only_on_constants(x)) return x;
  const auto value = interpreter::evaluate_constant(x.value());
  return value ? constant(x.builder(), *value) : x;
}

}  // namespace ingot::passes
