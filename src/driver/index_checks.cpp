// An index is traced back through movement and elementwise operators, in and out of fused regions. The trace
// ends at anything else: an input that reaches an index only through a product or a sort is not to blame.
#include "driver/index_checks.hpp"

#include <set>

#include "ir/ops/control.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/gather.hpp"

namespace ingot::driver {
namespace {

using graph::Node;
using graph::Value;

/// Returns the operands from which a node copies its elements, or none if it computes them.
std::vector<Value*> copied_operands(const Node& node) {
  const std::vector<Value*>& operands = node.operands();
  if (node.as<ops::Gathering>() != nullptr) return {operands[0]};
  if (node.as<ops::Movement>() != nullptr || node.as<ops::Cast>() != nullptr) return operands;
  return node.op()->name() == "select" ? part(operands, 1, 3) : std::vector<Value*>();
}

class IndexTracer {
 public:
  /// Records that the arguments of `body` stand for the operands of `fused`. It is the node's region, or a
  /// variant's copy of that.
  void enter(const Node& fused, const graph::Block& body) {
    const std::vector<Value*> arguments = body.arguments();
    for (std::size_t i = 0; i < arguments.size(); ++i) outer_[arguments[i]] = fused.operand(i);
  }

  /// Returns the values that `indices` are copied from or, if `through_arithmetic`, computed from.
  std::set<const Value*> sources_of(Value* indices, bool through_arithmetic) {
    std::set<const Value*> seen;
    for (std::vector<Value*> pending{indices}; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      if (seen.insert(value).second)
        pending = joined(std::move(pending), step_back(value, through_arithmetic));
    }
    return seen;
  }

 private:
  std::vector<Value*> step_back(const Value* value, bool through_arithmetic) {
    const Node* node = value->producer();
    if (node == nullptr)
      return outer_.contains(value) ? std::vector{outer_.at(value)} : std::vector<Value*>();
    if (node->as<ops::Fused>() != nullptr) {
      enter(*node, *node->regions().front());
      return node->regions().front()->results();
    }
    const std::vector<Value*> copied = copied_operands(*node);
    return copied.empty() && through_arithmetic && node->as<ops::Elementwise>() != nullptr ? node->operands()
                                                                                           : copied;
  }

  std::unordered_map<const Value*, Value*> outer_;
};

}  // namespace

runtime::IndexCheck describe_check(const loops::IndexUse& use, const graph::Function& function,
                                   const Node* fused) {
  IndexTracer tracer;
  if (fused != nullptr) tracer.enter(*fused, use.node->block());
  const std::vector<Value*> arguments = function.body->arguments();
  const auto find_inputs = [&](bool through_arithmetic) {
    const std::set<const Value*> sources =
        tracer.sources_of(use.node->operand(use.operand), through_arithmetic);
    std::vector<std::size_t> inputs;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (sources.contains(arguments[i])) inputs.push_back(i);
    }
    return inputs;
  };
  const graph::Origins& origins = use.node->origins;
  const std::vector<std::size_t> copied = find_inputs(false);
  return {.node = origins.empty() ? std::string(use.node->op()->name()) : "node " + quote(origins.front()),
          .wraps = use.wraps,
          .inputs = copied.empty() ? find_inputs(true) : copied,
          .is_copied = !copied.empty()};
}

}  // namespace ingot::driver
