#include "frontend/lowerings/lowerings.hpp"

#include "frontend/onnx/interpolation.hpp"
#include "frontend/onnx/operators.hpp"

namespace ingot {
namespace {

/// Besides ONNX's operators, importers share one that no ONNX model can name.
const onnx::Operator* find_lowering(std::string_view name) {
  static const onnx::Operator interpolation{"Interpolate", 1, onnx::interpolate_at_inputs};
  return name == interpolation.name ? &interpolation : onnx::find_operator(name, Lowerings::opset);
}

}  // namespace

struct Lowerings::State {
  explicit State(graph::Function& function) : translator(model, tensors, function, 0) {}

  onnx::ModelProto model;
  onnx::TensorReader tensors{{}, {}};
  onnx::Translator translator;
};

Lowerings::Lowerings(graph::Function& function) : state_(std::make_unique<State>(function)) {}
Lowerings::~Lowerings() = default;

graph::Builder& Lowerings::builder() { return state_->translator.builder; }
ops::FreshSymbols& Lowerings::symbols() { return state_->translator.symbols; }

graph::Terms Lowerings::apply(std::string_view name, const graph::Terms& inputs, const Settings& settings,
                              std::size_t outputs) {
  const onnx::Operator* entry = find_lowering(name);
  if (entry == nullptr) broken(fmt::format("there is no lowering {}", name));

  const std::string origin = builder().origins.empty() ? "" : builder().origins.front();
  onnx::NodeProto proto{.name = origin, .op_type = name, .outputs = onnx::Names(outputs, "wanted")};
  using Value = onnx::AttributeProto::Value;
  const Overloaded view{
      [](const std::string& text) { return Value(std::string_view(text)); },
      [](const std::vector<std::string>& texts) { return Value(onnx::Names(texts.begin(), texts.end())); },
      [](const auto& numbers) { return Value(numbers); }};
  for (const auto& [key, setting] : settings) proto.attributes.push_back({key, std::visit(view, setting)});

  const auto given =
      mapped(inputs, [](graph::Term input) { return input ? onnx::Value(input) : onnx::Value(); });
  onnx::Node node(state_->translator, proto, opset, given);
  const onnx::Values results = entry->translate(node).values;
  node.refuse_unread();
  return mapped(count_from(0, static_cast<std::int64_t>(outputs)),
                [&](std::int64_t i) { return results.at(i).tensor(); });
}

}  // namespace ingot
