#pragma once

#include <unordered_map>

#include "import/context.hpp"
#include "import/onnx/choices.hpp"
#include "import/onnx/tensors.hpp"
#include "import/onnx/value.hpp"

namespace ingot::onnx {

using Scope = std::unordered_map<std::string_view, Value>;

/// Builds a model's graphs into one function. The model's own functions are expanded where they are called.
class Translator {
 public:
  /// The model must have passed the survey, which gives its `size`.
  Translator(const ModelProto& model, TensorReader tensors, graph::Function& function, std::int64_t size,
             Choices& choices);

  /// Builds a graph where the builder stands, and returns its outputs. It sees the graphs around it, and an
  /// input that `inputs` lacks has its initializer.
  Values translate(const GraphProto& graph, Scope inputs);
  /// The same, with the inputs in order.
  Values apply(const GraphProto& graph, const Values& arguments = {});

  graph::Builder builder;
  ops::FreshSymbols symbols;
  TensorReader tensors;
  Choices& choices;

 private:
  /// The main graph, or one call of a function.
  struct Frame {
    const Opsets* opsets;
    /// Goes in front of its nodes' names.
    std::string path;
    std::vector<AttributeProto> attributes;
    /// The innermost is last.
    std::vector<Scope> scopes;
  };

  void define_initializers(const GraphProto& graph);
  void translate(const NodeProto& written);
  NodeProto resolve_references(NodeProto node) const;
  Values call(const NodeProto& node, const Values& arguments);
  void define(std::string_view name, Value value);
  Value look_up(std::string_view name) const;

  const ModelProto& model_;
  Frame frame_;
  /// How many more nodes may be translated. Branches and loops are built more than once, and nesting
  /// multiplies that.
  std::int64_t allowance_;
};

}  // namespace ingot::onnx
