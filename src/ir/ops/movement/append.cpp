#include "ir/ops/movement/append.hpp"

#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {

Types Append::infer(Inference& operands) const {
  operands.expect_operands(2);
  TensorType result = Concat(axis).infer(operands).front();
  const Dim& capacity = operands[0].shape[axis];
  operands.require_at_most(0, start, "the start is negative");
  operands.require_at_most(start, capacity, "the start is past the end");
  result.shape[axis] = max(capacity, start + operands[1].shape[axis]);
  return {result};
}

std::vector<SourceElement> Append::sources(const Index& index, const IndexMapContext& context) const {
  SourceElement added{1, index};
  const Dim& position = added.index[axis] = index[axis] - start;
  added.conditions = {position, context.operands[1].shape[axis] - 1 - position};
  return {added, {0, index}};
}

}  // namespace ingot::ops
