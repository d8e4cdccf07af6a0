// The table of ONNX operators. To add one, add a line to its family's table in operators/. A new family is a
// new file there, and a line here and in `all_operators`.
#pragma once

#include <functional>

#include "frontend/onnx/node.hpp"

namespace ingot::onnx {

/// What a translation returns: a term or a value, or one for each output.
struct Outputs {
  Outputs(Term term) : values{term} {}
  Outputs(const Terms& terms) : values(terms.begin(), terms.end()) {}
  Outputs(Value value) : values{std::move(value)} {}
  Outputs(Values values) : values(std::move(values)) {}

  Values values;
};

using Translation = std::function<Outputs(Node&)>;

/// An entry of the table. It applies from `first_opset` until a later entry of the same name.
struct Operator {
  /// The name has its domain in front, unless that is ONNX's own: "Relu", "com.microsoft.Attention".
  std::string_view name;
  std::int64_t first_opset;
  Translation translate;
};

using Operators = std::vector<Operator>;

Operators activation_operators();
Operators attention_operators();
Operators cast_operators();
Operators control_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators generator_operators();
Operators indexing_operators();
Operators linear_attention_operators();
Operators loss_operators();
Operators matrix_operators();
Operators microsoft_attention_operators();
Operators microsoft_fused_operators();
Operators microsoft_quantization_operators();
Operators normalization_operators();
Operators packing_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators window_operators();

/// Returns all entries, sorted by name, and then from the newest opset to the oldest.
const Operators& all_operators();

/// Returns the entries of an operator, whatever their opsets.
std::span<const Operator> entries_named(std::string_view name);
/// Both overloads return null if Ingot lacks the operator at that opset.
const Operator* find_operator(const Opsets& opsets, const NodeProto& node);
const Operator* find_operator(std::string_view name, std::int64_t opset);

/// Returns the `Operator::name` of a node's operator.
std::string full_name(const NodeProto& node);

}  // namespace ingot::onnx
