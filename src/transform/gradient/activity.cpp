// Activity analysis by graph reachability. The vertices of the data-flow graph are float values and slots. A
// vertex is active if it is on a path from a variable to the result, so a forward and a backward search find
// them all, whatever cycles loops and recursion make.
#include "transform/gradient/activity.hpp"

#include "ir/ops/objects.hpp"

namespace ingot::gradient {
namespace {

using graph::Block;
using graph::Node;

/// A vertex of the data-flow graph: a value, or the name of a slot.
using Vertex = std::variant<const graph::Value*, std::string>;
using Vertices = std::vector<Vertex>;
using Edges = std::unordered_map<Vertex, Vertices>;

std::string slot_name(const ValueType& object, std::size_t group, std::size_t slot) {
  return fmt::format("{} {} {}", object, group, slot);
}

std::unordered_set<Vertex> reached(const Edges& edges, Vertices pending) {
  std::unordered_set<Vertex> found;
  while (!pending.empty()) {
    const auto [vertex, is_new] = found.insert(std::move(pending.back()));
    pending.pop_back();
    if (const auto next = edges.find(*vertex); is_new && next != edges.end())
      pending = joined(std::move(pending), next->second);
  }
  return found;
}

/// The data-flow graph of a block's float tensors, with its edges in both directions.
class FlowGraph {
 public:
  explicit FlowGraph(const Block& body) { add(body); }

  Edges forward;
  Edges backward;

 private:
  void link(const Vertex& from, const Vertex& to) {
    forward[from].push_back(to);
    backward[to].push_back(from);
  }

  /// Links the values pairwise, up to the length of the shorter list.
  void link_pairwise(const Values& from, const Values& to) {
    for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
      if (is_float_tensor(from[i]->type())) link(from[i], to[i]);
    }
  }

  void store(const Values& values, const ValueType& object, std::size_t group = 0) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_float_tensor(values[i]->type())) link(values[i], slot_name(object, group, i));
    }
  }

  void load(const Values& values, const ValueType& object, std::size_t group = 0) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (is_float_tensor(values[i]->type())) link(slot_name(object, group, i), values[i]);
    }
  }

  void add(const Block& block) {
    for (const Node& node : block.nodes()) {
      for (const auto& region : node.regions()) add(*region);
      if (node.as<ops::OnObjects>() != nullptr) {
        add_on_objects(node);
      } else if (node.as<ops::Loop>() != nullptr) {
        add_loop(node);
      } else if (node.as<ops::If>() != nullptr) {
        for (const auto& branch : node.regions()) link_pairwise(branch->results(), node.results());
      } else {
        add_operator(node);
      }
    }
  }

  void add_operator(const Node& node) {
    for (const graph::Value* result : node.results()) {
      for (const graph::Value* operand : node.operands()) {
        if (is_float_tensor(operand->type()) && is_float_tensor(result->type())) link(operand, result);
      }
    }
  }

  void add_loop(const Node& loop) {
    const Block& body = *loop.regions()[0];
    const Values carried = body.arguments();
    link_pairwise(loop.operands(), carried);
    link_pairwise(body.results(), carried);
    link_pairwise(joined(carried, part(body.results(), carried.size(), body.results().size())),
                  loop.results());
  }

  void add_on_objects(const Node& node) {
    const graph::Regions& regions = node.regions();
    const auto from = [](std::size_t first, const Values& values) {
      return part(values, first, values.size());
    };
    if (const auto* closure = node.as<ops::Closure>()) {
      for (std::size_t i = 0; i < regions.size(); ++i) {
        load(from(closure->selves(), regions[i]->arguments()), closure->types[i], parameter_slots);
        store(regions[i]->results(), closure->types[i], result_slots);
      }
    } else if (node.as<ops::Call>() != nullptr) {
      store(from(1, node.operands()), node.operand(0)->type(), parameter_slots);
      load(node.results(), node.operand(0)->type(), result_slots);
    } else if (const auto* data = node.as<ops::Construct>()) {
      store(node.operands(), data->type, data->number());
    } else if (node.as<ops::Match>() != nullptr) {
      for (std::size_t i = 0; i < regions.size(); ++i) {
        load(regions[i]->arguments(), node.operand(0)->type(), i);
        link_pairwise(regions[i]->results(), node.results());
      }
    } else if (node.as<ops::Reference>() != nullptr) {
      store(node.operands(), node.result()->type());
    } else if (node.as<ops::Read>() != nullptr) {
      load(node.results(), node.operand(0)->type());
    } else {
      store({node.operand(1)}, node.operand(0)->type());
    }
  }
};

}  // namespace

bool is_float_tensor(const ValueType& type) { return type.is_tensor() && is_float(type.dtype); }

std::vector<Types> slots_of(const ValueType& type) {
  const ObjectType& object = *type.object;
  if (object.kind == ObjectType::Kind::function) return {object.parameters, object.results};
  if (object.kind == ObjectType::Kind::reference) return {object.results};
  return mapped(constructors_of(type), [](const Constructor& constructor) { return constructor.fields; });
}

Types objects_in(const ValueType& type) {
  Types found;
  for (Types pending{type}; !pending.empty();) {
    const ValueType next = std::move(pending.back());
    pending.pop_back();
    if (next.is_tensor() || contains(found, next)) continue;
    found.push_back(next);
    for (const Types& group : slots_of(next)) pending = joined(std::move(pending), group);
  }
  return found;
}

std::vector<std::string> float_slots_in(const ValueType& type) {
  std::vector<std::string> slots;
  for (const ValueType& object : objects_in(type)) {
    const std::vector<Types> groups = slots_of(object);
    for (std::size_t group = 0; group < groups.size(); ++group) {
      for (std::size_t slot = 0; slot < groups[group].size(); ++slot) {
        if (is_float_tensor(groups[group][slot])) slots.push_back(slot_name(object, group, slot));
      }
    }
  }
  return slots;
}

Activity::Activity(const Block& body, const Values& variables, const graph::Value* result) {
  Vertices slots;
  for (const graph::Value* variable : variables)
    std::ranges::copy(float_slots_in(variable->type()), std::back_inserter(slots));
  const FlowGraph flow(body);
  const auto varied = reached(flow.forward, joined(slots, Vertices(variables.begin(), variables.end())));
  for (const Vertex& vertex : reached(flow.backward, joined(slots, {result}))) {
    if (!varied.contains(vertex)) continue;
    std::visit(Overloaded{[&](const graph::Value* value) { values_.insert(value); },
                          [&](const std::string& slot) { slots_.insert(slot); }},
               vertex);
  }
}

bool Activity::is_active(const Node& node) const {
  return std::ranges::any_of(node.results(), [&](const graph::Value* result) { return is_active(result); });
}

bool Activity::is_active(const ValueType& object, std::size_t group, std::size_t slot) const {
  return slots_.contains(slot_name(object, group, slot));
}

}  // namespace ingot::gradient
