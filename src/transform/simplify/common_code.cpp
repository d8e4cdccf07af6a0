// Common-subexpression elimination, by value numbering with a scoped hash table. A node is replaced by an
// earlier one in scope that has the same operator, attributes and operands:
//
//   a = exp(x);  b = exp(x);  a + b   →   a = exp(x);  a + a
//
// A constant's value is an attribute, so equal weights merge too.
#include <unordered_set>

#include "transform/passes.hpp"

namespace ingot::passes {
namespace {

using graph::Node;

/// The hash and the equality of the table.
struct SameComputation {
  std::size_t operator()(const Node* node) const {
    std::size_t code = hash(*node->op());
    for (const graph::Value* operand : node->operands())
      code = (code * 31) + std::hash<const void*>()(operand);
    return code;
  }
  bool operator()(const Node* a, const Node* b) const {
    return a->operands() == b->operands() && *a->op() == *b->op();
  }
};

/// The nodes whose results are in scope.
using Available = std::unordered_set<Node*, SameComputation, SameComputation>;

void eliminate(graph::Block& block, Available& available) {
  std::vector<Node*> added;
  for (auto next = block.nodes().begin(); next != block.nodes().end();) {
    Node& node = *next++;
    for (const auto& region : node.regions()) eliminate(*region, available);
    if (!node.regions().empty() || node.results().size() != 1 || node.op()->has_effects()) continue;
    if (const auto [earlier, is_first] = available.insert(&node); is_first) {
      added.push_back(&node);
    } else {
      graph::merge((*earlier)->origins, node.origins);
      node.result()->replace_uses_with((*earlier)->result());
      block.erase(node);
    }
  }
  for (Node* node : added) available.erase(node);
}

}  // namespace

void eliminate_common_code(graph::Function& function) {
  Available available;
  eliminate(*function.body, available);
}

}  // namespace ingot::passes
