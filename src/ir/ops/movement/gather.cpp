#include "ir/ops/movement/gather.hpp"

#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

void expect_positions(const Inference& operands) {
  operands.expect_operands(2);
  operands.expect(operands[1].dtype == DType::i32 || operands[1].dtype == DType::i64,
                  "positions are i32 or i64");
}

/// Returns `items` with the range [begin, end) replaced.
std::vector<Dim> spliced(const std::vector<Dim>& items, std::size_t begin, std::size_t end,
                         const std::vector<Dim>& replacement) {
  return joined(joined(part(items, 0, begin), replacement), part(items, end, items.size()));
}

}  // namespace

Types Gather::infer(Inference& operands) const {
  expect_positions(operands);
  operands.expect_axis(axis, operands[0].rank());
  return {{operands[0].dtype, spliced(operands[0].shape, axis, axis + 1, operands[1].shape)}};
}

Term Gather::fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const {
  // One known position is a slice, which needs no check for each element and may need no copy.
  const auto positions = symbolic_values(operands[1]);
  if (positions && positions->size() == 1) {
    const Dim& given = positions->front();
    const Dim& extent = operands[0].dim(axis);
    if (const Proof is_forward = prove_at_most(0, given);
        is_forward == Proof::yes || (wraps && is_forward == Proof::no)) {
      const Dim start = is_forward == Proof::yes ? given : given + extent;
      if (prove_at_most(0, start) != Proof::no && prove_at_most(start, extent - 1) != Proof::no) {
        return reshape(slice(operands[0], axis, start, 1), result.shape);
      }
    }
  }
  return Movement::fold(builder, operands, result);
}

std::vector<SourceElement> Gather::sources(const Index& index, const IndexMapContext& context) const {
  const std::size_t end = axis + context.operands[1].rank();
  return {
      {0, spliced(index, axis, end,
                  {context.position(1, part(index, axis, end), context.operands[0].shape[axis], wraps)})}};
}

Terms Gather::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  const Term x = operands[0];
  const Dim count = operands[1].type().elements();
  const Term positions = reshape(operands[1], spliced(Shape(x.rank(), 1), axis, axis + 1, {count}));
  const Term updates = reshape(adjoint, spliced(x.shape(), axis, axis + 1, {count}));
  return {scatter(zeros(x, x.shape()), positions, updates, axis, &summing, wraps), {}};
}

Types GatherAlong::infer(Inference& operands) const {
  expect_positions(operands);
  operands.expect_axis(axis, operands[0].rank());
  operands.expect(operands[0].rank() == operands[1].rank(), "the operands differ in rank");
  for (const std::int64_t other : count_from(0, std::ssize(operands[0].shape))) {
    if (other == axis) continue;
    operands.require_at_most(operands[1].shape[other], operands[0].shape[other],
                             "the positions are larger than the data off the axis");
  }
  return {{operands[0].dtype, operands[1].shape}};
}

std::vector<SourceElement> GatherAlong::sources(const Index& index, const IndexMapContext& context) const {
  return {{0, spliced(index, axis, axis + 1,
                      {context.position(1, index, context.operands[0].shape[axis], wraps)})}};
}

Terms GatherAlong::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  return {scatter(zeros(adjoint, operands[0].shape()), operands[1], adjoint, axis, &summing, wraps), {}};
}

Types GatherPoints::infer(Inference& operands) const {
  expect_positions(operands);
  const Shape& data = operands[0].shape;
  const Shape& points = operands[1].shape;
  operands.expect_axis(batch_axes, points.size());
  const std::int64_t coordinates = points.back().constant().value_or(-1);
  operands.expect(coordinates >= 0 && coordinates <= std::ssize(data) - batch_axes,
                  "the positions' last dim is not a number of the data's axes");
  operands.require_same_shape(part(data, 0, batch_axes), part(points, 0, batch_axes),
                              "the batch dims differ");
  return {
      {operands[0].dtype, spliced(data, 0, batch_axes + coordinates, part(points, 0, points.size() - 1))}};
}

std::vector<SourceElement> GatherPoints::sources(const Index& index, const IndexMapContext& context) const {
  const Shape& points = context.operands[1].shape;
  const Index point = part(index, 0, points.size() - 1);
  const Index coordinates = mapped(count_from(0, points.back().value()), [&](std::int64_t i) {
    return context.position(1, joined(point, {i}), context.operands[0].shape[batch_axes + i], wraps);
  });
  return {{0, spliced(index, batch_axes, point.size(), coordinates)}};
}

Term gather(Term x, Term positions, std::int64_t axis, bool wraps) {
  return x.builder().add(Gather(axis, wraps), {x, positions});
}

Term gather_along(Term x, Term positions, std::int64_t axis, bool wraps) {
  return x.builder().add(GatherAlong(axis, wraps), {x, positions});
}

Term gather_points(Term x, Term positions, std::int64_t batch_axes, bool wraps) {
  return x.builder().add(GatherPoints(batch_axes, wraps), {x, positions});
}

}  // namespace ingot::ops
