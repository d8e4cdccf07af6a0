#include "frontend/tflite/translator.hpp"

#include "frontend/tflite/operators.hpp"
#include "ir/ops/generators.hpp"
#include "support/context.hpp"

namespace ingot::tflite {

const Operators& all_operators() {
  static const Operators all = [] {
    Operators operators;
    for (const auto family : {control_operators, elementwise_operators, layer_operators, movement_operators,
                              random_operators, recurrent_operators, selection_operators})
      operators.merge(family());
    return operators;
  }();
  return all;
}

Frame::Frame(const Subgraph& subgraph, Translator& translator, bool names_weights)
    : subgraph_(subgraph), translator_(translator) {
  if (!names_weights) return;
  for (const TensorInfo& tensor : subgraph.tensors) ++name_counts_[tensor.name];
}

const TensorInfo& Frame::info(std::int64_t tensor) const {
  const TensorInfo& info = subgraph_.tensors[tensor];
  if (!info.unsupported_because.empty())
    fail("the tensor {} {}, which is not supported", quote(info.name), info.unsupported_because);
  return info;
}

Term Frame::read(std::int64_t tensor) {
  Variables& variables = translator_.variables;
  if (const auto variable = variables.survey().number_of(info(tensor))) return variables.read(*variable);
  Term& term = terms_[tensor];
  if (term) return term;
  const TensorInfo& source = info(tensor);
  if (!source.is_constant()) fail("nothing defines the tensor {}", quote(source.name));
  const bool is_weight = is_float(source.dtype) && !source.shape.empty() && name_counts_[source.name] == 1;
  const std::string weight(is_weight ? source.name : "");
  return term = translator_.builder.add(ops::Constant(source.value(), weight));
}

void Frame::write(std::int64_t tensor, Term value) {
  Variables& variables = translator_.variables;
  if (const auto variable = variables.survey().number_of(subgraph_.tensors[tensor]))
    return variables.write(*variable, value);
  terms_[tensor] = value;
}

Translator::Translator(const Model& model, const VariableSurvey& survey, graph::Function& function,
                       Variables::Declare declare)
    : model(model),
      function(function),
      builder(*function.body),
      symbols(function),
      variables(survey, builder, std::move(declare)) {
  for (const Subgraph& subgraph : model.subgraphs) budget_ += 64 * std::ssize(subgraph.operations);
}

Terms Translator::run(Frame& frame) {
  const Subgraph& subgraph = frame.subgraph();
  const graph::Origins outer = builder.origins;
  for (const Operation& operation : subgraph.operations) {
    if (--budget_ < 0) fail("its loops and branches nest too deeply for their types to be found");
    const std::string_view label = subgraph.label(operation);
    builder.origins = {std::string(label)};
    in_context([&] { return fmt::format("node {} ({})", quote(label), operation.name); },
               [&] {
                 const Operator& entry = all_operators().at(operation.code);
                 variables.restart_tensors(operation.callees);
                 Node node(*this, frame, operation);
                 if (!entry.takes_any_kind) node.expect_numbers();
                 node.finish(entry.translate(node).terms);
               });
  }
  builder.origins = outer;
  return mapped(subgraph.outputs, [&](std::int64_t output) { return frame.read(output); });
}

Terms Translator::call(std::int64_t subgraph, const Terms& arguments) {
  Frame frame(model.subgraphs[subgraph], *this);
  const Integers& inputs = frame.subgraph().inputs;
  if (inputs.size() != arguments.size())
    fail("subgraph {} has {} inputs where it should have {}", subgraph, inputs.size(), arguments.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) frame.write(inputs[i], arguments[i]);
  return run(frame);
}

}  // namespace ingot::tflite
