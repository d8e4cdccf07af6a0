#include "frontend/onnx/order.hpp"

#include <unordered_map>
#include <unordered_set>

namespace ingot::onnx {

Names names_read(const NodeProto& node) {
  Names names = node.inputs;
  for (const GraphProto* graph : node.subgraphs()) names = joined(std::move(names), outer_names(*graph));
  return names;
}

Names outer_names(const GraphProto& graph) {
  Names names = mapped(graph.outputs, [](const ValueInfoProto& output) { return output.name; });
  const Names initializers = graph.initializer_names();
  std::unordered_set<std::string_view> own(initializers.begin(), initializers.end());
  for (const ValueInfoProto& input : graph.inputs) own.insert(input.name);
  for (const NodeProto& node : graph.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    names = joined(std::move(names), names_read(node));
  }
  std::erase_if(names, [&](std::string_view name) { return name.empty() || own.contains(name); });
  return names;
}

std::vector<const NodeProto*> topological_order(const GraphProto& graph) {
  std::unordered_map<std::string_view, std::size_t> producers;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view output : graph.nodes[i].outputs) producers.emplace(output, i);
  }
  producers.erase("");

  enum class State : std::uint8_t { unseen, waiting, placed };
  /// A node on the search's stack, with the names that it has yet to follow.
  struct Waiting {
    std::size_t node;
    Names needs;
  };
  std::vector<State> states(graph.nodes.size(), State::unseen);
  std::vector<Waiting> path;
  const auto enter = [&](std::size_t node) {
    if (states[node] == State::waiting)
      fail("the graph has a cycle through node {}", quote(graph.nodes[node].name));
    if (states[node] == State::placed) return;
    states[node] = State::waiting;
    path.push_back({node, names_read(graph.nodes[node])});
  };

  std::vector<const NodeProto*> order;
  for (std::size_t root = 0; root < graph.nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      auto& [node, needs] = path.back();
      if (needs.empty()) {
        states[node] = State::placed;
        order.push_back(&graph.nodes[node]);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(needs.back());
      needs.pop_back();
      if (producer != producers.end()) enter(producer->second);
    }
  }
  return order;
}

}  // namespace ingot::onnx
