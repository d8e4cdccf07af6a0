#pragma once

#include <unordered_map>

#include "import/onnx/tensors.hpp"
#include "ops/control.hpp"

namespace ingot::onnx {

using graph::Term;
using graph::Terms;

/// Runs `action`, and puts `context()` in front of any fault that it finds in the model.
template <class Action>
auto in_context(FunctionRef<std::string()> context, const Action& action) {
  try {
    return action();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}", context(), error.what());
  }
}

/// The inputs that a caller gives. One that has an initializer is a constant instead.
std::vector<const ValueInfoProto*> true_inputs(const GraphProto& graph);

/// Builds a model's graphs into one function.
class Translator {
 public:
  /// The model must have no unknown operator.
  Translator(const ModelProto& model, TensorReader tensors, graph::Function& function)
      : builder(*function.body), symbols(function), tensors(std::move(tensors)), model_(model) {}

  /// Builds a graph where the builder stands, and returns its outputs. It sees the graphs around it.
  Terms translate(const GraphProto& graph, const Terms& arguments);

  graph::Builder builder;
  ops::FreshSymbols symbols;
  TensorReader tensors;

 private:
  void translate(const NodeProto& proto);
  void define(std::string_view name, Term value);
  Term look_up(std::string_view name) const;

  const ModelProto& model_;
  /// The innermost is last.
  std::vector<std::unordered_map<std::string_view, Term>> scopes_;
};

}  // namespace ingot::onnx
