// Each graph and function is visited once, so a model that would expand beyond measure is refused in the time
// that it takes to read.
#include "frontend/onnx/survey.hpp"

#include "frontend/lowerings/unknown.hpp"
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/order.hpp"

namespace ingot::onnx {
namespace {

constexpr std::int64_t most_nodes = 2'000'000;

/// Of a graph, with its functions expanded.
struct Extent {
  std::int64_t nodes = 0;
  int depth = 0;
};

std::string describe_unknown(const Opsets& opsets, const NodeProto& node) {
  std::string name = spell_name(full_name(node));
  if (entries_for(node).empty()) return name;
  const auto opset = opsets.find(node.domain);
  return opset == opsets.end() ? name + " without an opset"
                               : fmt::format("{} of opset {}", name, opset->second);
}

class Surveyor {
 public:
  explicit Surveyor(const ModelProto& model) : model_(model) {}

  Extent visit(const GraphProto& graph, const Opsets& opsets, int depth) {
    check_depth(depth);
    graphs.push_back(&graph);
    Extent extent{std::ssize(graph.nodes)};
    const auto include = [&](const Extent& inner) {
      extent = {extent.nodes + inner.nodes, std::max(extent.depth, inner.depth + 1)};
    };
    for (const NodeProto& node : graph.nodes) {
      for (const GraphProto* subgraph : node.subgraphs()) include(visit(*subgraph, opsets, depth + 1));
      if (find_operator(opsets, node) != nullptr) continue;
      if (model_.function_for(node) != nullptr) {
        include(visit_callee(node, depth + 1));
      } else {
        unknown[describe_unknown(opsets, node)].push_back(spell_name(node.name));
      }
    }
    check_depth(extent.depth);
    if (extent.nodes > most_nodes) fail("with its functions expanded, it has more than {} nodes", most_nodes);
    return extent;
  }

  UnknownOperators unknown;
  std::vector<const GraphProto*> graphs;

 private:
  static void check_depth(int depth) {
    if (depth > graph::deepest_nesting)
      fail("its graphs and functions nest more than {} deep", graph::deepest_nesting);
  }

  Extent visit_callee(const NodeProto& call, int depth) {
    const FunctionProto& function = *model_.function_for(call);
    const auto [entry, is_new] = functions_.try_emplace(&function);
    if (is_new) {
      if (const Names missing = outer_names(function.body); !missing.empty())
        fail("nothing in the function {} defines the tensor {}", quote(call.op_type), quote(missing.front()));
      entry->second = visit(function.body, function.opsets, depth);
    }
    if (!entry->second) fail("the function {} calls itself", quote(call.op_type));
    return *entry->second;
  }

  const ModelProto& model_;
  /// Nothing for one that is being visited.
  std::map<const FunctionProto*, std::optional<Extent>> functions_;
};

}  // namespace

std::int64_t survey(const ModelProto& model, std::string_view name) {
  const auto context = [&] { return std::string(name); };
  Surveyor surveyor(model);
  const Extent extent = in_context(context, [&] { return surveyor.visit(model.graph, model.opsets, 0); });
  refuse_unknown(name, surveyor.unknown, "node");
  in_context(context, [&] {
    for (const GraphProto* graph : surveyor.graphs) topological_order(*graph);
  });
  return extent.nodes;
}

}  // namespace ingot::onnx
