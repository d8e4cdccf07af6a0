#include "ir/ops/broadcasting.hpp"

#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {
namespace {

/// Whether `dim` is provably 1 whenever `other` is not 0. An example is `min(other, 1)`, the extent of a
/// slice that takes the last of `other` rows.
bool is_one_unless_empty(const Dim& dim, const Dim& other) {
  return surely_at_most(dim, 1) && surely_at_most(min(other, 1), dim);
}

Shape arguments_of_max(const Dim& dim) {
  const Atom* atom = dim.atom();
  if (atom == nullptr || atom->kind != Atom::Kind::maximum) return {dim};
  return joined(arguments_of_max(atom->left), arguments_of_max(atom->right));
}

Dim broadcast_dims(const Dim& left, const Dim& right) {
  if (left == right || right == 1) return left;
  if (left == 1) return right;
  if (prove_equal(left, 1) == Proof::no) return left;
  if (prove_equal(right, 1) == Proof::no) return right;
  if (is_one_unless_empty(right, left)) return left;
  if (is_one_unless_empty(left, right)) return right;
  // Splitting both into parts keeps the result from growing when a dim is broadcast with one of its own
  // parts.
  return broadcast_of(joined(broadcast_parts(left), broadcast_parts(right)));
}

Shape with_rank(const Shape& shape, std::size_t rank) { return joined(Shape(rank - shape.size(), 1), shape); }

}  // namespace

// The result is the largest of the dims, or 0 if any is 0. Its formula does not depend on their order.
Dim broadcast_of(Shape dims) {
  std::ranges::sort(dims, DimOrder());
  dims.erase(std::unique(dims.begin(), dims.end()), dims.end());
  Dim largest = dims.front();
  Dim smallest = dims.front();
  for (const Dim& dim : dims) {
    largest = max(largest, dim);
    smallest = min(smallest, dim);
  }
  const auto is_empty_with_first = [&](const Dim& dim) { return min(dim, 1) == min(dims.front(), 1); };
  return std::ranges::all_of(dims, is_empty_with_first) ? largest : largest * min(smallest, 1);
}

bool is_wide_broadcast(const Dim& dim) {
  constexpr std::size_t most_parts = 6;
  return dim.terms().size() == 1 &&
         arguments_of_max(Dim(dim.terms().front().factors.back())).size() > most_parts;
}

Shape broadcast_parts(const Dim& dim) {
  if (dim.terms().size() != 1) return {dim};
  const Shape parts = arguments_of_max(Dim(dim.terms().front().factors.back()));
  return broadcast_of(parts) == dim ? parts : Shape{dim};
}

Shape broadcast_shapes(const Shape& left, const Shape& right) {
  const std::size_t rank = std::max(left.size(), right.size());
  Shape result = with_rank(left, rank);
  const Shape other = with_rank(right, rank);
  for (std::size_t axis = 0; axis < rank; ++axis) result[axis] = broadcast_dims(result[axis], other[axis]);
  return result;
}

Shape infer_broadcast(const Inference& operands, std::size_t kept) {
  const std::vector<Shape> shapes = mapped(
      operands.operands(), [&](const TensorType& type) { return part(type.shape, 0, type.rank() - kept); });
  Shape result;
  for (const Shape& shape : shapes) result = broadcast_shapes(result, shape);
  for (const Shape& shape : shapes) {
    const Shape full = with_rank(shape, result.size());
    for (std::size_t axis = 0; axis < full.size(); ++axis) {
      operands.expect(full[axis] == 1 || full[axis] == result[axis], "the shapes do not broadcast");
    }
  }
  return result;
}

bool is_plain_broadcast(Term y) {
  if (y.made_by<Broadcast>() == nullptr) return false;
  const Term x = y.operand(0);
  return std::ranges::all_of(count_from(-x.rank(), 0), [&](std::int64_t axis) {
    return x.dim(axis) == 1 || x.dim(axis) == y.dim(axis);
  });
}

Terms broadcast_unproved(Terms operands, std::size_t kept) {
  Shape common;
  for (const Term operand : operands) {
    if (operand.shape().size() < kept) return operands;  // the type rule has the better message
    common = broadcast_shapes(common, part(operand.shape(), 0, operand.rank() - kept));
  }
  for (Term& operand : operands) {
    Shape shape = operand.shape();
    const std::size_t leading = shape.size() - kept;
    for (std::size_t axis = 0; axis < leading; ++axis) {
      const Dim& wanted = common[common.size() - leading + axis];
      if (!shape[axis].is_constant() || (shape[axis] != 1 && !wanted.is_constant())) shape[axis] = wanted;
    }
    if (shape != operand.shape()) operand = broadcast(operand, shape);
  }
  return operands;
}

}  // namespace ingot::ops
