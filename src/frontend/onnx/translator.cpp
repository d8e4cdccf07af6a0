#include "frontend/onnx/translator.hpp"

#include <ranges>
#include <utility>

#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/order.hpp"
#include "support/scoped_value.hpp"

namespace ingot::onnx {
namespace {

/// Maps a subgraph's input names to the arguments. If the counts differ, inputs with initializers are
/// skipped.
Scope bind_inputs(const GraphProto& graph, const Values& arguments) {
  const Names initializers = graph.initializer_names();
  Names names = mapped(graph.inputs, [](const ValueInfoProto& input) { return input.name; });
  if (names.size() != arguments.size())
    std::erase_if(names, [&](std::string_view name) { return contains(initializers, name); });
  if (names.size() != arguments.size())
    fail("a subgraph has {} inputs where it should have {}", names.size(), arguments.size());
  Scope inputs;
  for (std::size_t i = 0; i < names.size(); ++i) inputs.emplace(names[i], arguments[i]);
  return inputs;
}

}  // namespace

Translator::Translator(const ModelProto& model, TensorReader& tensors, graph::Function& function,
                       std::int64_t size)
    : builder(*function.body),
      symbols(function),
      broadcast_names(*function.body, symbols),
      tensors(tensors),
      cases(builder, symbols),
      roles(model),
      model_(model),
      frame_{&model.opsets},
      node_budget_((64 * size) + 20'000) {}

Values Translator::translate_body(const GraphProto& graph, const Values& arguments) {
  return translate(graph, bind_inputs(graph, arguments));
}

Values Translator::apply(const GraphProto& graph, const Values& arguments) {
  return cases.in_region([&] {
    Values outputs = translate_body(graph, arguments);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = cases.narrowed(outputs[i]);
      if (outputs[i].polymorphic() == nullptr) continue;
      const auto& [name, type, metadata] = graph.outputs[i];
      const Ranks ranks = form_of(outputs[i]).ranks;
      const std::int64_t declared = form_of(type).rank.value_or(-1);
      const std::int64_t rank = ranks.contains(declared) ? declared : *ranks.rbegin();
      outputs[i].contents =
          at_rank(cases.with_ranks(outputs[i], {rank}, "the body's output " + quote(name)).padded(), rank);
    }
    return outputs;
  });
}

void Translator::check_budget() const {
  if (node_budget_ < 0) fail("its loops and branches nest too deeply for their types to be found");
}

Values Translator::translate(const GraphProto& graph, Scope inputs) {
  // Each of these is restored after an exception too, because translation goes on after an error in a branch.
  const ScopedValue outer_origins(builder.origins, builder.origins);
  // What a subgraph requires holds only when it runs.
  std::optional<ScopedValue<std::optional<DimSolver>>> outer_solver;
  if (!frame_.scopes.empty()) outer_solver.emplace(solver, solver);
  const ScopedValue outer_scopes(frame_.scopes, joined(frame_.scopes, {&inputs}));
  define_initializers(graph);
  for (const NodeProto* node : topological_order(graph)) {
    builder.origins = {frame_.path + std::string(node->name)};
    in_context([&] { return fmt::format("node {} ({})", quote(node->name), spell_name(node->op_type)); },
               [&] { translate(*node); });
  }
  return mapped(graph.outputs, [&](const ValueInfoProto& output) {
    const Value value = look_up(output.name);
    return &graph == &model_.graph ? broadcast_names.spelled_out(value) : value;
  });
}

void Translator::define_initializers(const GraphProto& graph) {
  const Scope inputs = *frame_.scopes.back();
  const auto initialize = [&](std::string_view name, const auto& stored) {
    if (inputs.contains(name)) return;
    builder.origins = {std::string(name)};
    const auto add = [&] {
      const Tensor value = tensors.read(stored);
      // Only the outermost graph's names are sure to mean one tensor each.
      const bool is_weight = &graph == &model_.graph && is_float(value.dtype());
      define(name,
             builder.add(ops::Constant(value, std::string(is_weight ? name : ""), roles.role_of(name))));
    };
    in_context([&] { return "initializer " + quote(name); }, add);
  };
  for (const TensorProto& dense : graph.initializers) initialize(dense.name, dense);
  for (const SparseTensorProto& sparse : graph.sparse_initializers) initialize(sparse.values.name, sparse);
}

void Translator::translate(const NodeProto& written) {
  const NodeProto proto = resolve_references(written);
  const std::size_t known = builder.block().requirements().size();
  Values outputs = evaluate(proto);
  if (solver) solver->learn(std::span(builder.block().requirements()).subspan(known));
  for (std::size_t i = 0; i < proto.outputs.size(); ++i) {
    if (!proto.outputs[i].empty())
      define(proto.outputs[i], broadcast_names.abbreviated(std::move(outputs[i])));
  }
}

/// Returns a value for each of a node's outputs. A node that reads a polymorphic value is built once for each
/// case.
Values Translator::evaluate(const NodeProto& proto) {
  --node_budget_;
  check_budget();
  // An undefined tensor is reported here, before any split, so that it is not deferred to the runs that take
  // one case.
  for (const std::string_view name : names_read(proto)) {
    if (name.empty() || find(name).polymorphic() == nullptr) continue;
    const Value value = look_up(name);
    if (value.polymorphic() == nullptr) continue;
    return cases.for_each_case(*value.polymorphic(), [&] {
      // What the nodes of a called function require holds only in this case.
      const ScopedValue outer_solver(solver, solver);
      return evaluate(proto);
    });
  }

  const Values inputs =
      mapped(proto.inputs, [&](std::string_view name) { return name.empty() ? Value() : look_up(name); });
  Values outputs;
  if (const Operator* entry = find_operator(*frame_.opsets, proto)) {
    Node node(*this, proto, frame_.opsets->at(proto.domain), inputs);
    outputs = entry->translate(node).values;
    node.refuse_unread();
  } else {
    outputs = call(proto, inputs);
  }
  outputs.resize(proto.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (proto.outputs[i].empty()) {
      outputs[i] = {};
    } else if (!outputs[i].is_given()) {
      fail("its output {} ({}) is not supported", i, quote(proto.outputs[i]));
    }
  }
  return outputs;
}

/// Replaces each reference to a caller's attribute by its value, or drops the attribute if there is none.
NodeProto Translator::resolve_references(NodeProto node) const {
  for (AttributeProto& attribute : std::exchange(node.attributes, {})) {
    if (!attribute.reference.empty()) {
      const auto given = std::ranges::find(frame_.attributes, attribute.reference, &AttributeProto::name);
      if (given == frame_.attributes.end() || std::holds_alternative<std::monostate>(given->value)) continue;
      if (std::holds_alternative<std::shared_ptr<const GraphProto>>(given->value))
        fail("a graph as the attribute {} of a function is not supported", quote(given->name));
      attribute = {attribute.name, given->value};
    }
    node.attributes.push_back(std::move(attribute));
  }
  return node;
}

Values Translator::call(const NodeProto& node, const Values& arguments) {
  const FunctionProto& function = *model_.function_for(node);
  const std::size_t count = function.body.inputs.size();
  if (arguments.size() > count)
    fail("it gives {} inputs to a function that takes {}", arguments.size(), count);
  Frame callee{&function.opsets, builder.origins.front() + "/", joined(node.attributes, function.attributes)};
  const ScopedValue caller(frame_, std::move(callee));
  return translate(function.body,
                   bind_inputs(function.body, joined(arguments, Values(count - arguments.size()))));
}

void Translator::define(std::string_view name, Value value) {
  if (!frame_.scopes.back()->emplace(name, std::move(value)).second)
    fail("the tensor {} is defined twice", quote(name));
}

Value Translator::look_up(std::string_view name) const {
  const Value value = cases.narrowed(find(name));
  return solver ? solver->resolved(value) : value;
}

const Value& Translator::find(std::string_view name) const {
  for (const Scope* scope : std::views::reverse(frame_.scopes)) {
    if (const auto found = scope->find(name); found != scope->end()) return found->second;
  }
  fail("nothing defines the tensor {}", quote(name));
}

}  // namespace ingot::onnx
