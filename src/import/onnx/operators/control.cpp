#include "import/onnx/operators.hpp"

namespace ingot::onnx {
namespace {

Terms branch(Node& node) {
  const Term condition = as_scalar(node[0]);
  const auto if_true = [&] { return node.subgraph("then_branch"); };
  const auto if_false = [&] { return node.subgraph("else_branch"); };
  // A branch that is never taken is not built, and so need not make sense for these shapes.
  node.disregard({"then_branch", "else_branch"});
  if (const auto known = known_dims(condition); known && known->front().is_constant())
    return known->front() != 0 ? if_true() : if_false();
  return ops::branch(node.symbols(), condition, if_true, if_false);
}

}  // namespace

Operators control_operators() {
  return {
      {"Identity", 1, [](Node& node) { return node[0]; }},
      {"If", 1, branch},
  };
}

}  // namespace ingot::onnx
