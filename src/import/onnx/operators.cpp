#include "import/onnx/operators.hpp"

namespace ingot::onnx {
namespace {

std::string full_name(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op_type) : fmt::format("{}.{}", node.domain, node.op_type);
}

std::span<const Operator> entries_for(const NodeProto& node) {
  const std::string name = full_name(node);
  const Operators& all = all_operators();
  return {std::ranges::lower_bound(all, name, std::less(), &Operator::name),
          std::ranges::upper_bound(all, name, std::less(), &Operator::name)};
}

std::string describe_unknown(const ModelProto& model, const NodeProto& node) {
  std::string name = spell_name(full_name(node));
  if (entries_for(node).empty()) return name;
  const auto opset = model.opsets.find(node.domain);
  return opset == model.opsets.end() ? name + " without an opset"
                                     : fmt::format("{} of opset {}", name, opset->second);
}

void collect_unknown(const ModelProto& model, const GraphProto& graph, std::map<std::string, Names>& users) {
  for (const NodeProto& node : graph.nodes) {
    if (find_operator(model, node) == nullptr) users[describe_unknown(model, node)].push_back(node.name);
    for (const GraphProto* subgraph : node.subgraphs()) collect_unknown(model, *subgraph, users);
  }
}

std::string describe_users(const Names& nodes) {
  const std::size_t shown = std::min<std::size_t>(nodes.size(), 3);
  return fmt::format("node{} {}{}", nodes.size() == 1 ? "" : "s",
                     join(mapped(part(nodes, 0, shown), spell_name)),
                     shown == nodes.size() ? "" : fmt::format(" and {} more", nodes.size() - shown));
}

}  // namespace

const Operators& all_operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto family : {
             control_operators,
             elementwise_operators,
             generator_operators,
             indexing_operators,
             matrix_operators,
             normalization_operators,
             reduction_operators,
             shape_operators,
             window_operators,
         }) {
      all = joined(std::move(all), family());
    }
    std::ranges::sort(all, {},
                      [](const Operator& entry) { return std::pair(entry.name, -entry.first_opset); });
    return all;
  }();
  return table;
}

const Operator* find_operator(const ModelProto& model, const NodeProto& node) {
  const auto opset = model.opsets.find(node.domain);
  if (opset == model.opsets.end()) return nullptr;
  for (const Operator& entry : entries_for(node)) {
    if (entry.first_opset <= opset->second) return &entry;
  }
  return nullptr;
}

void refuse_unknown_operators(const ModelProto& model, std::string_view name) {
  std::map<std::string, Names> users;
  collect_unknown(model, model.graph, users);
  if (users.empty()) return;
  fail("{} uses {} operator{} that Ingot lacks: {}", name, users.size(), users.size() == 1 ? "" : "s",
       join(mapped(users, [](const auto& use) {
         return fmt::format("{} ({})", use.first, describe_users(use.second));
       })));
}

}  // namespace ingot::onnx
