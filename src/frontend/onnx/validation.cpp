// Checks a model's structure before any node is translated.
// Each graph and function is visited once, so a model whose functions would expand exponentially is refused
// in linear time.
#include "frontend/onnx/proto.hpp"

#include "frontend/lowerings/unknown.hpp"
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/order.hpp"

namespace ingot::onnx {
namespace {

constexpr std::int64_t most_nodes = 2'000'000;

/// The size of a graph once its functions are expanded.
struct GraphSize {
  std::int64_t nodes = 0;
  int depth = 0;
};

std::string describe_unknown(const Opsets& opsets, const NodeProto& node) {
  std::string name = spell_name(full_name(node));
  if (entries_named(full_name(node)).empty()) return name;
  const auto opset = opsets.find(node.domain);
  return opset == opsets.end() ? name + " without an opset"
                               : fmt::format("{} of opset {}", name, opset->second);
}

class Validator {
 public:
  explicit Validator(const ModelProto& model) : model_(model) {}

  GraphSize visit(const GraphProto& graph, const Opsets& opsets, int depth) {
    check_depth(depth);
    topological_order(graph);  // which throws if there is a cycle
    GraphSize size{std::ssize(graph.nodes)};
    const auto include = [&](const GraphSize& inner) {
      size = {size.nodes + inner.nodes, std::max(size.depth, inner.depth + 1)};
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
    check_depth(size.depth);
    if (size.nodes > most_nodes) fail("with its functions expanded, it has more than {} nodes", most_nodes);
    return size;
  }

  UnknownOperators unknown;

 private:
  static void check_depth(int depth) {
    if (depth > graph::deepest_nesting)
      fail("its graphs and functions nest more than {} deep", graph::deepest_nesting);
  }

  GraphSize visit_callee(const NodeProto& call, int depth) {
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
  /// The size of each function seen so far. It is empty during the function's own visit, which reveals
  /// recursion.
  std::map<const FunctionProto*, std::optional<GraphSize>> functions_;
};

}  // namespace

std::int64_t validate(const ModelProto& model, std::string_view name) {
  Validator validator(model);
  const GraphSize size = in_context([&] { return std::string(name); },
                                    [&] { return validator.visit(model.graph, model.opsets, 0); });
  refuse_unknown(name, validator.unknown, "node");
  return size.nodes;
}

}  // namespace ingot::onnx
