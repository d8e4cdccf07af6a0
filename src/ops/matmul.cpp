#include "ops/matmul.hpp"

#include "ops/broadcasting.hpp"
#include "ops/movement.hpp"

namespace ingot::ops {
namespace {

std::vector<Dim> batch_of(const std::vector<Dim>& axes) { return part(axes, 0, axes.size() - 2); }

Term without_axis(Term x, std::int64_t axis) {
  Shape shape = x.shape();
  shape.erase(shape.end() + axis);
  return reshape(x, shape);
}

}  // namespace

Types MatMul::infer(Inference& operands) const {
  operands.expect_operands(2);
  operands.expect_one_dtype();
  operands.expect(operands[0].dtype != DType::boolean, "takes numbers");
  const Shape& left = operands[0].shape;
  const Shape& right = operands[1].shape;
  operands.expect(left.size() >= 2 && right.size() >= 2, "takes matrices");
  operands.require_equal(left.back(), right[right.size() - 2], "the inner dims differ");
  const Shape batch = infer_broadcast(operands, {batch_of(left), batch_of(right)});
  return {{operands[0].dtype, joined(batch, {left[left.size() - 2], right.back()})}};
}

Summand MatMul::summand(const Index& index, const Index& point, const Types& operands) const {
  const auto batch = [&](std::size_t operand) {
    return broadcast_index(batch_of(index), batch_of(operands[operand].shape));
  };
  return {
      {joined(batch(0), {index[index.size() - 2], point[0]}), joined(batch(1), {point[0], index.back()})}};
}

Term matmul(Term left, Term right) {
  if (right.rank() == 1) return without_axis(matmul(left, reshape(right, {right.dim(0), 1})), -1);
  if (left.rank() == 1) return without_axis(matmul(with_rank(left, 2), right), -2);
  return left.builder().add(MatMul(), broadcast_unproved({left, right}, 2));
}

}  // namespace ingot::ops
