#include "transform/partition/units.hpp"

#include <unordered_set>

#include "ir/ops/objects.hpp"

namespace ingot::partition {
namespace {

using graph::Node;
using graph::Value;

bool has_object(const std::vector<Value*>& values) {
  return !std::ranges::all_of(values, [](const Value* value) { return value->type().is_tensor(); });
}

/// Whether a node depends on other nodes through anything but tensors.
bool has_objects_or_effects(const Node& node) {
  return graph::has_effects(node) || has_object(node.operands()) || has_object(node.results()) ||
         has_object(ops::captures_of(node).values);
}

}  // namespace

bool involves_objects(const Node& node) {
  return has_objects_or_effects(node) || std::ranges::any_of(node.regions(), [](const auto& region) {
           return std::ranges::any_of(region->nodes(), involves_objects);
         });
}

Units::Units(const graph::Function& function)
    : function_(function), requirements_(graph::place_requirements(*function.body)) {
  const std::list<Node>& nodes = function.body->nodes();
  // A node is stateful if it has objects or effects. The first such node opens a unit, and the last closes
  // it.
  auto stateful_left = std::count_if(nodes.begin(), std::prev(nodes.end()), has_objects_or_effects);
  std::unordered_set<const Node*> outputs;
  for (const Value* output : function.body->results()) outputs.insert(output->producer());
  bool is_open = false;
  for (const Node& node : nodes) {
    if (&node == &nodes.back()) break;
    const bool is_stateful = has_objects_or_effects(node);
    positions_.emplace(&node, positions_.size());
    const bool is_rematerialized =
        !is_stateful && !outputs.contains(&node) && node.regions().empty() &&
        node.op()->defined_symbols().empty() &&
        std::ranges::all_of(node.operands(), [&](const Value* operand) {
          return operand->producer() != nullptr && !unit_of_.contains(operand->producer());
        });
    if (is_rematerialized) continue;
    if (!is_open) units_.emplace_back();
    units_.back().nodes.push_back(&node);
    unit_of_[&node] = units_.size() - 1;
    for (const Dim& symbol : node.op()->defined_symbols()) definers_[symbol.name()] = units_.size() - 1;
    if (is_stateful) is_open = --stateful_left > 0;
  }
  for (Unit& unit : units_) unit.needs = needs_of(unit.nodes);
}

std::optional<std::size_t> Units::producer_of(const Value* value) const {
  const auto found = unit_of_.find(value->producer());
  return found != unit_of_.end() ? std::optional(found->second) : std::nullopt;
}

const std::vector<graph::Requirement>& Units::requirements_after(const Node* node) const {
  static const std::vector<graph::Requirement> none;
  const auto found = requirements_.find(node);
  return found != requirements_.end() ? found->second : none;
}

Needs Units::needs_of(const Nodes& nodes) const {
  Needs needs;
  std::unordered_set<const void*> seen(nodes.begin(), nodes.end());
  std::unordered_set<std::string> known;
  for (const Node* node : nodes) {
    for (const Dim& symbol : node->op()->defined_symbols()) known.insert(symbol.name());
  }
  const auto add_needed_symbols = [&](const std::vector<Dim>& symbols) {
    for (const Dim& symbol : symbols) {
      if (definers_.contains(symbol.name()) && known.insert(symbol.name()).second)
        needs.symbols.push_back(symbol);
    }
  };

  for (Nodes pending(nodes.rbegin(), nodes.rend()); !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    auto [captured, symbols] = ops::captures_of(node);
    collect_symbols(node, symbols);
    for (const graph::Requirement& requirement : requirements_after(&node))
      collect_symbols(requirement.dim, symbols);
    add_needed_symbols(symbols);
    for (Value* value : joined(node.operands(), captured)) {
      const Node* producer = value->producer();
      if (seen.contains(producer)) continue;
      if (producer != nullptr && !unit_of_.contains(producer)) {
        seen.insert(producer);
        needs.rematerialized.push_back(producer);
        pending.push_back(producer);
      } else if (seen.insert(value).second) {
        needs.values.push_back(value);
        for (const Dim& dim : value->shape()) add_needed_symbols(symbols_of(dim));
      }
    }
  }
  return needs;
}

Nodes Units::in_order(Nodes nodes) const {
  std::ranges::sort(nodes, {}, [&](const Node* node) { return positions_.at(node); });
  return nodes;
}

}  // namespace ingot::partition
