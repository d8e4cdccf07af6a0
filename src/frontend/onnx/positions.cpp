#include "frontend/onnx/positions.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

/// `body` for the one of the numbers up to `last` that `chosen` is.
Term branch_on(Node& node, const Dim& chosen, std::int64_t last, FunctionRef<Term(std::int64_t)> body) {
  if (last == 0) return body(0);
  const Term is_last = ops::equal(integer_of(node.builder(), chosen), integer_of(node.builder(), last));
  return ops::branch(
             node.symbols(), is_last, [&] { return Terms{body(last)}; },
             [&] { return Terms{branch_on(node, chosen, last - 1, body)}; })
      .front();
}

}  // namespace

Term integer_of(graph::Builder& builder, const Dim& value) {
  return ops::scalar_of(builder, value, DType::i64);
}

Term dim_like(Term like, const Dim& value) { return ops::scalar_of(like.builder(), value, like.dtype()); }

Term counting(graph::Builder& builder, const Dim& extent, DType dtype) {
  return ops::cast(ops::iota(builder, extent), dtype);
}

Term widened(Term x) { return ops::cast(x, arithmetic_dtype(x.dtype())); }

Term flattened(Term x) { return ops::reshape(x, {x.type().elements()}); }

Term along(Term vector, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = vector.type().elements();
  return ops::reshape(vector, shape);
}

Term pick(Term x, std::int64_t axis, const Dim& position) {
  Shape rest = x.shape();
  rest.erase(rest.begin() + axis);
  return ops::reshape(ops::slice(x, axis, position, 1), rest);
}

Term wrapped(Term position, const Dim& period) {
  const Term divisor = dim_like(position, max(period, 1));
  return position - position / divisor * divisor;
}

Term nearest_position(Term coordinate, const Dim& extent) {
  const Term zero = ops::scalar_like(coordinate, 0);
  const Term positive = ops::select(ops::less(zero, coordinate), coordinate, zero);
  const Term position = ops::cast(ops::minimum(positive, dim_like(coordinate, dim_range.high)), DType::i64);
  return ops::minimum(position, dim_like(position, extent - 1));
}

Term linear_weight(Term distance) { return ops::relu(ops::scalar_like(distance, 1) - distance); }

Term cubic_weight(Term distance, double slope) {
  const Term near = (distance * (slope + 2) + -(slope + 3)) * distance * distance + 1;
  const Term far = (((distance + -5) * distance + 8) * distance + -4) * slope;
  const auto is_beyond = [&](double limit) {
    return ops::less_equal(ops::scalar_like(distance, limit), distance);
  };
  return ops::select(is_beyond(2), ops::scalar_like(distance, 0), ops::select(is_beyond(1), far, near));
}

Dim read_dim(Node& node, Term x, Range range) {
  Dim dim = node.dims(as_scalar(x), range).front();
  if (dim.is_constant() && (dim.value() < range.low || dim.value() > range.high))
    fail("{} is not from {} to {}", dim, range.low, range.high);
  return dim;
}

Term true_positions(Node& node, Term truths) {
  if (truths.rank() != 1) fail("it takes a vector of conditions, not {}", truths.type());
  const Term count = ops::reduce(ops::summing, ops::cast(truths, DType::i64), {0});
  const std::int64_t most = std::min(truths.dim(0).range().high, dim_range.high);
  return ops::find_true(truths, most == 0 ? 0 : read_dim(node, count, {0, most}));
}

Term true_coordinates(Node& node, Term truths) {
  const Term positions = ops::with_rank(true_positions(node, flattened(truths)), 2);
  if (truths.rank() == 0) return ops::slice(positions, 0, 0, 0);
  const std::vector<Dim> strides = dense_strides(truths.shape());
  return ops::concat(mapped(count_from(0, truths.rank()),
                            [&](std::int64_t axis) {
                              const Term steps = positions / dim_like(positions, max(strides[axis], 1));
                              return axis == 0 ? steps : wrapped(steps, truths.dim(axis));
                            }),
                     0);
}

Term for_axis(Node& node, Term axis, std::int64_t rank, std::int64_t choices,
              FunctionRef<Term(std::int64_t)> body) {
  if (choices < 1) fail("a tensor of rank {} has no axis to work along", rank);
  const Dim given = read_dim(node, axis, {-rank, rank - 1});
  const Dim chosen = given % rank;
  node.builder().require_at_most(chosen, choices - 1, "it cannot work along that axis");
  return chosen.is_constant() ? body(chosen.value()) : branch_on(node, chosen, choices - 1, body);
}

}  // namespace ingot::onnx
