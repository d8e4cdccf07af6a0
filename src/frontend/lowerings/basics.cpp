#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Dim from_start(const Dim& position, const Dim& extent) { return position - clamp(position, -1, 0) * extent; }

Term of_rank(Term x, std::int64_t rank) {
  if (x.rank() != rank) fail("it has {} where it takes a tensor of rank {}", x.type(), rank);
  return x;
}

Term of_shape(Term x, const Shape& shape, std::string_view name) {
  if (!x) return x;
  const std::string mismatch = fmt::format("{} must have the shape {}, and not {}", name, shape, x.shape());
  if (x.shape().size() != shape.size()) throw Error(mismatch);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    x.builder().require_equal(x.dim(axis), shape[axis], mismatch);
  return ops::reshape(x, shape);
}

Term integer_of(graph::Builder& builder, const Dim& value) {
  return ops::scalar_of(builder, value, DType::i64);
}

Term vector_of(graph::Builder& builder, const Shape& values) {
  return ops::dims(builder, {DType::i64, {std::ssize(values)}}, values);
}

Term dim_like(Term like, const Dim& value) { return ops::scalar_of(like.builder(), value, like.dtype()); }

Term zeros(graph::Builder& builder, DType dtype, const Shape& shape) {
  return ops::broadcast(ops::scalar_of(builder, 0, dtype), shape);
}

Term counting(graph::Builder& builder, const Dim& extent, DType dtype) {
  return ops::cast(ops::iota(builder, extent), dtype);
}

Term positions_along(Term x, std::int64_t axis) {
  return along(ops::iota(x.builder(), x.dim(axis)), axis, x.rank());
}

Term is_below(Term x, double bound) { return ops::less(x, ops::scalar_like(x, bound)); }
Term is_above(Term x, double bound) { return ops::less(ops::scalar_like(x, bound), x); }
Term is_equal(Term x, double value) { return ops::equal(x, ops::scalar_like(x, value)); }
Term is_nan(Term x) { return ops::bit_not(ops::equal(x, x)); }

Term clamp(Term x, double low, double high) {
  const Term raised = ops::maximum(x, ops::scalar_like(x, low));
  return ops::minimum(raised, ops::scalar_like(x, high));
}

Term keep(Term condition, Term x, double otherwise) {
  return ops::select(condition, x, ops::scalar_like(x, otherwise));
}

Term plus_optional(Term x, Term addend) { return addend ? x + ops::cast(addend, x.dtype()) : x; }

Term wrapped(Term position, const Dim& period) {
  const Term divisor = dim_like(position, max(period, 1));
  return position - position / divisor * divisor;
}

Term as_scalar(Term x) { return ops::reshape(x, {}); }

Term merge_from(Term x, std::int64_t axis) {
  return ops::reshape(x, joined(part(x.shape(), 0, axis), {product(part(x.shape(), axis, x.rank()))}));
}

Term flattened(Term x) { return merge_from(x, 0); }

Term unsqueeze(Term x, std::int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalize_axis(axis, x.rank() + 1), 1);
  return ops::reshape(x, shape);
}

Term drop_axes(Term x, const Integers& axes) {
  Integers kept = count_from(0, x.rank());
  std::erase_if(kept, [&](std::int64_t axis) { return contains(axes, axis); });
  return ops::reshape(x, permuted(x.shape(), kept));
}

Term pick(Term x, std::int64_t axis, const Dim& position) {
  return drop_axes(ops::slice(x, axis, position, 1), {axis});
}

Term swap_last_axes(Term x) { return x.rank() > 1 ? ops::move_axis(x, x.rank() - 1, x.rank() - 2) : x; }

Term along(Term vector, std::int64_t axis, std::int64_t rank) {
  const std::int64_t trailing = rank - normalize_axis(axis, rank) - 1;
  return ops::reshape(vector, joined({vector.type().elements()}, Shape(trailing, 1)));
}

Term as_axis(Term vector, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = vector.type().elements();
  return ops::reshape(vector, shape);
}

}  // namespace ingot::lowerings
