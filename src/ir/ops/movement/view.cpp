#include "ir/ops/movement/view.hpp"

#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {

ViewBounds::ViewBounds(const Dim& start, const Index& steps, const Shape& shape)
    : least(start), greatest(start) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    least += min(steps[axis], 0) * (shape[axis] - 1);
    greatest += max(steps[axis], 0) * (shape[axis] - 1);
  }
}

std::array<Dim, 2> margins(const ViewBounds& bounds, const Shape& shape, const Dim& extent) {
  Dim has_elements = 1;
  for (const Dim& dim : shape) has_elements = min(has_elements, dim);
  const auto unless_empty = [&](const Dim& margin) {
    return surely_at_most(0, margin) ? 0 : margin * has_elements;
  };
  return {unless_empty(bounds.least), unless_empty(extent - 1 - bounds.greatest)};
}

Types View::infer(Inference& operands) const {
  operands.expect_operands(1);
  const Shape& from = operands[0].shape;
  operands.expect(starts.size() == from.size() && steps.size() == from.size() * shape.size(),
                  "it needs a start and a row of steps for each axis");
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    for (const Dim& margin : margins({starts[axis], steps_along(axis), shape}, shape, from[axis]))
      operands.require_at_most(0, margin, "the view leaves its operand");
  }
  return {{operands[0].dtype, shape}};
}

Term View::fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const {
  const Term x = operands[0];
  // A module stores constants densely, so overlapping windows of one would enlarge it.
  const Tensor* table = constant_value(x);
  const bool enlarges =
      table != nullptr && !table->is_splat() && !surely_at_most(result.elements(), table->elements());
  if (const Term folded = enlarges ? Term() : Movement::fold(builder, operands, result)) return folded;
  Slice cut(starts, Index(x.rank(), 1), Shape(x.rank(), 1));
  Integers result_axes;  // for each axis of `x` that is not fixed, the result axis that steps along it
  for (const std::int64_t axis : count_from(0, x.rank())) {
    const Index row = steps_along(axis);
    const auto is_step = [](const Dim& step) { return step != 0; };
    const std::int64_t result_axis = std::ranges::find_if(row, is_step) - row.begin();
    if (result_axis == std::ssize(row)) continue;
    if (std::ranges::count_if(row, is_step) > 1) return {};
    cut.steps[axis] = row[result_axis];
    cut.shape[axis] = shape[result_axis];
    // An empty view may start anywhere, but a slice only at the end of its axis.
    if (!surely_at_most(1, shape[result_axis])) cut.starts[axis] = min(starts[axis], x.dim(axis));
    result_axes.push_back(result_axis);
  }
  if (!std::ranges::is_permutation(result_axes, count_from(0, std::ssize(shape)))) return {};
  return transpose(reshape(builder.add(std::move(cut), {x}), permuted(shape, result_axes)),
                   inverse(result_axes));
}

std::vector<SourceElement> View::sources(const Index& index, const IndexMapContext& /*context*/) const {
  Index source = starts;
  for (std::size_t axis = 0; axis < source.size(); ++axis)
    source[axis] += offset_of(index, steps_along(axis));
  return {{0, source}};
}

}  // namespace ingot::ops
