#include "import/onnx/translator.hpp"

#include <ranges>
#include <unordered_set>

#include "import/onnx/operators.hpp"
#include "import/onnx/order.hpp"
#include "ops/generators.hpp"

namespace ingot::onnx {

std::vector<const ValueInfoProto*> true_inputs(const GraphProto& graph) {
  std::unordered_set<std::string_view> constants;
  for (const TensorProto& initializer : graph.initializers) constants.insert(initializer.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!constants.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

Terms Translator::translate(const GraphProto& graph, const Terms& arguments) {
  const std::vector<const ValueInfoProto*> inputs = true_inputs(graph);
  if (inputs.size() != arguments.size())
    fail("a subgraph has {} inputs where it should have {}", inputs.size(), arguments.size());
  const graph::Origins outer_origins = builder.origins;
  scopes_.emplace_back();

  for (std::size_t i = 0; i < inputs.size(); ++i) define(inputs[i]->name, arguments[i]);
  for (const TensorProto& initializer : graph.initializers) {
    builder.origins = {std::string(initializer.name)};
    in_context([&] { return "initializer " + quote(initializer.name); },
               [&] { define(initializer.name, ops::constant(builder, tensors.read(initializer))); });
  }
  for (const NodeProto* node : topological_order(graph)) {
    builder.origins = {std::string(node->name)};
    in_context([&] { return fmt::format("node {} ({})", quote(node->name), node->op_type); },
               [&] { translate(*node); });
  }
  Terms outputs = mapped(graph.outputs, [&](std::string_view name) { return look_up(name); });

  scopes_.pop_back();
  builder.origins = outer_origins;
  return outputs;
}

void Translator::translate(const NodeProto& proto) {
  const Terms inputs =
      mapped(proto.inputs, [&](std::string_view name) { return name.empty() ? Term() : look_up(name); });
  Node node(*this, proto, model_.opsets.at(proto.domain), inputs);
  const Terms outputs = find_operator(model_, proto)->translate(node).terms;
  node.refuse_unread();
  for (std::size_t i = 0; i < proto.outputs.size(); ++i) {
    if (!node.wants_output(i)) continue;
    if (i >= outputs.size()) fail("its output {} ({}) is not supported", i, quote(proto.outputs[i]));
    define(proto.outputs[i], outputs[i]);
  }
}

void Translator::define(std::string_view name, Term value) {
  if (!scopes_.back().emplace(name, value).second) fail("the tensor {} is defined twice", quote(name));
}

Term Translator::look_up(std::string_view name) const {
  for (const auto& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  fail("nothing defines the tensor {}", quote(name));
}

}  // namespace ingot::onnx
