#include "frontend/lowerings/quantized/fixed_point.hpp"

#include <cmath>

#include "ir/ops/quantization.hpp"

namespace ingot::lowerings::fixed_point {
namespace {

using ops::cast;
using ops::scalar_like;

Term shifted_right(Term x, double count) { return ops::shift_right(x, scalar_like(x, count)); }

void expect_entries(Term table, std::int64_t count) {
  if (table.shape() != Shape{count}) fail("its table is {}, and should have {} entries", table.type(), count);
}

}  // namespace

Term centred(Term x, Term zero) {
  return ops::dequantize(x, ops::scalar_of(x.builder(), 1, DType::i32), cast(zero, x.dtype()));
}

Term saturate(Term x, DType dtype) {
  return dtype == x.dtype() ? x : cast(clamp(x, lowest_value(dtype), highest_value(dtype)), dtype);
}

Term rounding_shift(Term x, Term count) {
  const Term last_out = ops::bit_and(ops::shift_right(x, count - 1), scalar_like(x, 1));
  return ops::shift_right(x, count) + keep(is_above(count, 0), last_out, 0);
}

Term scale(Term x, Term multiplier, Term shift, Rounds rounds) {
  const Term count = cast(shift, DType::i64);
  Term half = ops::shift_left(scalar_like(count, 1), count - 1);
  if (rounds == Rounds::twice) {
    const Term nudge = keep(is_above(count, 31), scalar_like(count, 0x1p30), 0);
    half = ops::select(is_below(x, 0), half - nudge, half + nudge);
  }
  return ops::shift_right(cast(x, DType::i64) * cast(multiplier, DType::i64) + half, count);
}

Term rescale(Term x, double factor) {
  if (const bool fits = factor >= 0 && factor < 0x1p29; !fits)
    fail("it cannot rescale integers by {}", factor);
  int exponent = 0;
  std::int64_t multiplier = std::llround(std::ldexp(std::frexp(factor, &exponent), 31));
  if (multiplier == std::int64_t{1} << 31) {
    multiplier /= 2;
    ++exponent;
  }
  const auto number = [&](std::int64_t value) { return integer_of(x.builder(), value); };
  // A factor below 2^-32 rounds every i32 to 0.
  if (exponent < -31) return cast(x, DType::i64) * number(0);
  return scale(x, number(multiplier), number(31 - exponent), Rounds::twice);
}

Term bit_length(Term x) {
  Term rest = ops::bitcast(x, integer_dtype(static_cast<int>(size_of(x.dtype())), false));
  Term length = scalar_like(rest, 0);
  for (int step = traits(x.dtype()).bits / 2; step > 0; step /= 2) {
    const Term found = keep(is_above(shifted_right(rest, step), 0), scalar_like(rest, step), 0);
    rest = ops::shift_right(rest, found);
    length = length + found;
  }
  return cast(length + rest, x.dtype());
}

Term look_up(Term table, Term x) {
  expect_entries(table, 256);
  return ops::gather(table, cast(x, DType::i32) - lowest_value(x.dtype()), 0);
}

Term interpolate(Term table, Term x) {
  expect_entries(table, 513);
  const Term wide = cast(x, DType::i32);
  // The top 9 bits select an entry, offset by 256 because they are signed. The low 7 bits are the fraction.
  const Term position = shifted_right(wide, 7) + 256;
  const Term base = cast(ops::gather(table, position, 0), DType::i32);
  const Term next = cast(ops::gather(table, position + 1, 0), DType::i32);
  return base * 128 + (next - base) * ops::bit_and(wide, scalar_like(wide, 127));
}

}  // namespace ingot::lowerings::fixed_point
