// Translates a graph's nodes in topological order, each through the table of operators (operators.hpp).
#pragma once

#include <unordered_map>

#include "frontend/onnx/dim_names/broadcast_names.hpp"
#include "frontend/onnx/dim_names/solver.hpp"
#include "frontend/onnx/ranks/cases.hpp"
#include "frontend/onnx/tensors.hpp"
#include "frontend/onnx/value.hpp"
#include "frontend/onnx/weight_roles.hpp"
#include "support/context.hpp"

namespace ingot::onnx {

using Scope = std::unordered_map<std::string_view, Value>;

/// Builds a model's graphs into one function. The model's own functions are expanded where they are called.
class Translator {
 public:
  /// The model must have passed `validate`, which returns its `size`.
  Translator(const ModelProto& model, TensorReader& tensors, graph::Function& function, std::int64_t size);

  /// Builds a graph at the insertion point, and returns its outputs. The graph may read the tensors of those
  /// around it, and an input that is not in `inputs` takes its initializer. An output may be polymorphic.
  Values translate(const GraphProto& graph, Scope inputs);
  /// Like `translate`, for the body of an operator, with the inputs in order.
  Values translate_body(const GraphProto& graph, const Values& arguments);
  /// Like `translate_body`, but no output is polymorphic. Each has its declared rank if it can, and otherwise
  /// its highest, and a run that gives it another fails.
  Values apply(const GraphProto& graph, const Values& arguments);
  /// Throws if the budget of nodes is used up. Call it at the end too, since a branch may have caught that
  /// error.
  void check_budget() const;

  graph::Builder builder;
  ops::FreshSymbols symbols;
  BroadcastNames broadcast_names;
  TensorReader& tensors;
  CaseSplitter cases;
  /// Set where dims of one name have separate symbols: on trial, and for a general version.
  std::optional<DimSolver> solver;
  WeightRoles roles;

 private:
  /// The main graph, or one call of a function.
  struct Frame {
    const Opsets* opsets;
    /// The prefix of its nodes' names, which lists the calls that led here.
    std::string path;
    std::vector<AttributeProto> attributes;
    /// The tensors of the graphs that are being translated, with the innermost last.
    std::vector<Scope*> scopes;
  };

  void define_initializers(const GraphProto& graph);
  void translate(const NodeProto& written);
  Values evaluate(const NodeProto& proto);
  NodeProto resolve_references(NodeProto node) const;
  Values call(const NodeProto& node, const Values& arguments);
  void define(std::string_view name, Value value);
  const Value& find(std::string_view name) const;
  /// Returns a value, refined by the cases and the solutions that hold at the insertion point.
  Value look_up(std::string_view name) const;

  const ModelProto& model_;
  Frame frame_;
  /// How many more nodes may be translated. Branches and loops are built more than once, and nesting
  /// multiplies that.
  std::int64_t node_budget_;
};

}  // namespace ingot::onnx
