#include "frontend/lowerings/formulas.hpp"

#include "ir/interpreter/interpreter.hpp"

namespace ingot::formulas {

using ops::scalar_like;

std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Term as_scalar(Term x) { return ops::reshape(x, {}); }

std::optional<std::vector<Dim>> known_dims(Term x) {
  if (is_float(x.dtype())) fail("it takes integers where it has {}", x.type());
  if (auto values = ops::symbolic_values(x)) return values;
  const auto value = interpreter::evaluate_constant(x.value());
  return value ? std::optional(to_shape(value->integers())) : std::nullopt;
}

Term of_rank(Term x, std::int64_t rank) {
  if (x.rank() != rank) fail("it has {} where it takes a tensor of rank {}", x.type(), rank);
  return x;
}

Term is_below(Term x, double bound) { return ops::less(x, scalar_like(x, bound)); }
Term is_above(Term x, double bound) { return ops::less(scalar_like(x, bound), x); }
Term is_equal(Term x, double value) { return ops::equal(x, scalar_like(x, value)); }

Term clamp(Term x, double low, double high) {
  const Term raised = ops::maximum(x, scalar_like(x, low));
  return ops::minimum(raised, scalar_like(x, high));
}

Term keep(Term condition, Term x, double otherwise) {
  return ops::select(condition, x, scalar_like(x, otherwise));
}

Term odd_in(Term x, Term magnitude) {
  return ops::select(is_below(x, 0), ops::negate(magnitude), ops::select(is_above(x, 0), magnitude, x));
}

Term plus_optional(Term x, Term addend) { return addend ? x + ops::cast(addend, x.dtype()) : x; }

Term zeros(graph::Builder& builder, DType dtype, const Shape& shape) {
  return ops::broadcast(ops::scalar_of(builder, 0, dtype), shape);
}

Term along(Term vector, std::int64_t axis, std::int64_t rank) {
  const std::int64_t trailing = rank - normalize_axis(axis, rank) - 1;
  return ops::reshape(vector, joined({vector.type().elements()}, Shape(trailing, 1)));
}

Term positions_along(Term x, std::int64_t axis) {
  return along(ops::iota(x.builder(), x.dim(axis)), axis, x.rank());
}

Term first_greatest(Term x, std::int64_t axis) {
  const Term is_greatest = ops::equal(x, ops::reduce(ops::maximizing, x, {axis}));
  const Term last = ops::scalar_of(x.builder(), x.dim(axis) - 1, DType::i64);
  return ops::reduce(ops::minimizing, ops::select(is_greatest, positions_along(x, axis), last), {axis});
}

Term swap_last_axes(Term x) { return x.rank() > 1 ? ops::move_axis(x, x.rank() - 1, x.rank() - 2) : x; }

Term merge_from(Term x, std::int64_t axis) {
  return ops::reshape(x, joined(part(x.shape(), 0, axis), {product(part(x.shape(), axis, x.rank()))}));
}

Term bit_fields(Term bytes, int bits, std::int64_t run) {
  const std::int64_t last = bytes.rank() - 1;
  const Term runs =
      ops::reshape(bytes, joined(part(bytes.shape(), 0, last), {bytes.dim(last) / run, 1, run}));
  const Integers starts = mapped(count_from(0, 8 / bits), [&](std::int64_t field) { return field * bits; });
  const Term shifts = ops::constant(bytes.builder(), Tensor::of_integers(DType::u8, {8 / bits, 1}, starts));
  return merge_from(ops::bit_and(ops::shift_right(runs, shifts), scalar_like(bytes, (1 << bits) - 1)), last);
}

Term hard_sigmoid(Term x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }
Term leaky(Term x, Term slope) { return ops::select(is_below(x, 0), x * slope, x); }
Term elu(Term x, double alpha) { return ops::select(is_below(x, 0), ops::expm1(x) * alpha, x); }
Term softplus(Term x) { return ops::relu(x) + ops::log1p(ops::exp(ops::negate(ops::absolute(x)))); }
Term softsign(Term x) { return x / (ops::absolute(x) + 1); }

Term log_softmax(Term x, std::int64_t axis) {
  const Term wide = ops::widened(x);
  const Term shifted = wide - ops::reduce(ops::maximizing, wide, {axis});
  // The greatest element adds exactly 1 to the sum. Leaving that out keeps the precision of a near certainty.
  const Term is_greatest = is_equal(shifted, 0);
  const Term ties = ops::reduce(ops::summing, ops::cast(is_greatest, wide.dtype()), {axis}) - 1;
  const Term rest = ops::reduce(ops::summing, keep(ops::bit_not(is_greatest), ops::exp(shifted), 0), {axis});
  return ops::cast(shifted - ops::log1p(ties + rest), x.dtype());
}

Term inverse_rms(Term x, std::int64_t axis, double epsilon) {
  return 1 / ops::sqrt(ops::mean(x * x, count_from(axis, x.rank())) + epsilon);
}

}  // namespace ingot::formulas
