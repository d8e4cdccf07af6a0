#include "ir/ops/contraction/windows.hpp"

#include <utility>

#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {

std::vector<Attribute> Window::attributes() {
  return {{"strides", &strides}, {"dilations", &dilations}, {"before", &before}, {"after", &after}};
}

bool Window::is_padded() const {
  return std::ranges::any_of(joined(before, after), [](const Dim& amount) { return amount != 0; });
}

Term Window::with_explicit_padding(Term x, Term fill) {
  const auto take = [](Shape& amounts) {
    return joined(joined({0}, std::exchange(amounts, Shape(amounts.size(), 0))), {0});
  };
  return pad(x, take(before), take(after), fill);
}

Shape Window::slide(Inference& operands, const Shape& size) const {
  const Shape& input = operands[0].shape;
  const std::size_t axes = size.size();
  operands.expect(operands[0].dtype != DType::boolean, "takes numbers");
  operands.expect(axes > 0 && input.size() == axes + 2,
                  "the input is not [batch, spatial..., channels] for this window");
  operands.expect(
      strides.size() == axes && dilations.size() == axes && before.size() == axes && after.size() == axes,
      "it needs a stride, a dilation and paddings for each spatial axis");
  Shape result{input.front()};
  for (std::size_t axis = 0; axis < axes; ++axis) {
    operands.expect(strides[axis] > 0 && dilations[axis] > 0, "strides and dilations are positive");
    operands.require_at_most(1, size[axis], "the window is empty");
    operands.require_at_most(0, min(before[axis], after[axis]), "padding is negative");
    const Dim slack = input[axis + 1] + before[axis] + after[axis] - ((size[axis] - 1) * dilations[axis] + 1);
    operands.require_at_most(-strides[axis], slack, "the window is larger than the padded input");
    // The requirement makes the `max` redundant, but proofs about this dim see only its expression.
    result.push_back(max(slack / strides[axis] + 1, 0));
  }
  return result;
}

Dim Window::reach(std::size_t axis, const Dim& position, const Dim& tap) const {
  return position * strides[axis] + tap * dilations[axis] - before[axis];
}

Summand Window::read(const Index& index, const Index& taps, const Dim& channel, const Shape& input) const {
  Index element = index;
  element.back() = channel;
  std::vector<Dim> conditions;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const Dim& position = element[axis + 1] = reach(axis, index[axis + 1], taps[axis]);
    if (before[axis] != 0) conditions.push_back(position);
    if (after[axis] != 0) conditions.push_back(input[axis + 1] - 1 - position);
  }
  return {{element}, conditions};
}

Types Conv::infer(Inference& operands) const {
  const DType dtype = result_dtype(operands);
  return {{dtype, infer_for(operands, operands[1].shape).front().shape}};
}

Types Conv::infer_for(Inference& operands, const Shape& weights) const {
  operands.expect(weights.size() >= 3, "the weights are not [window..., inputs, outputs]");
  operands.expect(groups > 0, "groups are positive");
  const Shape positions = window.slide(operands, part(weights, 0, weights.size() - 2));
  operands.require_equal(operands[0].shape.back(), weights[weights.size() - 2] * groups,
                         "the weights take another number of channels");
  operands.require_equal(weights.back() % groups, 0, "the groups do not divide the outputs");
  return {{operands[0].dtype, joined(positions, {weights.back()})}};
}

Shape Conv::domain(const Types& operands) const { return part(operands[1].shape, 0, operands[1].rank() - 1); }

Summand Conv::summand(const Index& index, const Index& point, const Types& operands) const {
  const Shape& weights = operands[1].shape;
  const Dim group = unflatten(index.back(), {groups, weights.back() / groups}).front();
  Summand summand =
      window.read(index, point, group * weights[weights.size() - 2] + point.back(), operands[0].shape);
  summand.factors.push_back(joined(point, {index.back()}));
  return summand;
}

bool Conv::is_depthwise(const Shape& weights) const {
  return groups > 1 && weights.back() == groups && weights[weights.size() - 2] == 1;
}

Types Pool::infer(Inference& operands) const {
  operands.expect_operands(1);
  const Shape positions = window.slide(operands, to_shape(size));
  return {{operands[0].dtype, joined(positions, {operands[0].shape.back()})}};
}

Term Pool::fold(graph::Builder& /*builder*/, const Terms& operands, const TensorType& result) const {
  if (window.is_padded()) return {};
  if (product(to_shape(size)) == 1 && operands[0].type() == result) return operands[0];
  const bool is_global = to_shape(size) == part(operands[0].shape(), 1, size.size() + 1) &&
                         product(to_shape(window.dilations)) == 1;
  return is_global ? reduce(how, operands[0], count_from(1, std::ssize(size) + 1)) : Term();
}

Summand Pool::summand(const Index& index, const Index& point, const Types& operands) const {
  return window.read(index, point, index.back(), operands[0].shape);
}

Term conv(Term x, Term weights, Window window, std::int64_t groups) {
  return x.builder().add(Conv(std::move(window), groups), {x, weights});
}

Term max_pool(Term x, Integers size, Window window) {
  return x.builder().add(Pool(maximizing, std::move(size), std::move(window)), {x});
}

Term sum_pool(Term x, Integers size, Window window) {
  return x.builder().add(Pool(summing, std::move(size), std::move(window)), {x});
}

}  // namespace ingot::ops
