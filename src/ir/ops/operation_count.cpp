#include "ir/ops/operation_count.hpp"

#include "ir/ops/control.hpp"
#include "ir/ops/families.hpp"

namespace ingot::ops {

Dim operations_of(const graph::Node& node) {
  if (const auto* composite = node.as<Composite>()) {
    graph::Block lowered;
    graph::Builder builder(lowered);
    composite->lower(mapped(node.operand_types(), [&](const TensorType& type) {
      return builder.term(lowered.add_argument(type));
    }));
    Dim total;
    for (const graph::Node& step : lowered.nodes()) total += operations_of(step);
    return total;
  }
  if (const auto* reduction = node.as<Reduction>()) {
    const Dim summands = node.result()->type().elements() * product(reduction->domain(node.operand_types()));
    return node.as<Contraction>() != nullptr ? 2 * summands : summands;
  }
  return node.as<Elementwise>() != nullptr ? node.result()->type().elements() : 0;
}

double typical_operations(const graph::Node& node) {
  const auto count = [](const Dim& dim) { return std::max(static_cast<double>(estimate(dim)), 0.0); };
  double inner = 0;
  for (const auto& region : node.regions()) {
    for (const graph::Node& each : region->nodes()) inner += typical_operations(each);
  }
  // A loop counts as at most 1024 iterations, since one that ends on a condition has a count that it is not
  // meant to reach.
  const auto* loop = node.as<Loop>();
  return count(operations_of(node)) + (inner * (loop != nullptr ? std::min(count(loop->count), 1024.0) : 1));
}

}  // namespace ingot::ops
