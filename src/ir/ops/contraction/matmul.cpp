#include "ir/ops/contraction/matmul.hpp"

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {
namespace {

std::vector<Dim> batch_of(const std::vector<Dim>& axes) { return part(axes, 0, axes.size() - 2); }

Term transposed(Term x) { return move_axis(x, x.rank() - 1, x.rank() - 2); }

Term as_rows(Term x) { return reshape(x, {product(part(x.shape(), 0, x.rank() - 1)), x.dim(-1)}); }

}  // namespace

Types MatMul::infer(Inference& operands) const {
  const DType dtype = result_dtype(operands);
  const Shape& left = operands[0].shape;
  const Shape& right = operands[1].shape;
  operands.expect(left.size() >= 2 && right.size() >= 2, "takes matrices");
  operands.require_equal(left.back(), right[right.size() - 2], "the inner dims differ");
  return {{dtype, joined(infer_broadcast(operands, 2), {left[left.size() - 2], right.back()})}};
}

Summand MatMul::summand(const Index& index, const Index& point, const Types& operands) const {
  const auto batch = [&](std::size_t operand) {
    return broadcast_index(batch_of(index), batch_of(operands[operand].shape));
  };
  return {
      {joined(batch(0), {index[index.size() - 2], point[0]}), joined(batch(1), {point[0], index.back()})}};
}

Terms MatMul::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  if (widens) return widening_gradient(operands, adjoint);
  const Term left = operands[0];
  const Term right = operands[1];
  // If the batch shares `right`, one product sums over the batch too. A product per batch item would store a
  // whole gradient for each.
  const bool is_shared = product(batch_of(right.shape())) == 1;
  const Term to_right = is_shared
                            ? reshape(matmul(transposed(as_rows(left)), as_rows(adjoint)), right.shape())
                            : unbroadcast(matmul(transposed(left), adjoint), right);
  return {unbroadcast(matmul(adjoint, transposed(right)), left), to_right};
}

Term matmul(Term left, Term right) {
  if (right.rank() == 1) {
    const Term column = matmul(left, reshape(right, {right.dim(0), 1}));
    return reshape_axis(column, column.rank() - 1, {});
  }
  if (left.rank() == 1) return reshape_axis(matmul(with_rank(left, 2), right), right.rank() - 2, {});
  return left.builder().add(MatMul(), broadcast_unproved({left, right}, 2));
}

}  // namespace ingot::ops
