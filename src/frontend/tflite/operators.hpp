// The table of TFLite's builtin operators. To add one, add a line to its family's table in operators/.
#pragma once

#include <functional>

#include "frontend/tflite/node.hpp"

namespace ingot::tflite {

/// What a translation returns: a term, or one for each output.
struct Outputs {
  Outputs(Term term) : terms{term} {}
  Outputs(Terms terms) : terms(std::move(terms)) {}

  Terms terms;
};

using Translation = std::function<Outputs(const Node&)>;

struct Operator {
  Translation translate;
  /// Whether it does right by complex numbers and handles.
  bool takes_any_kind = false;
};

/// By their names in the schema.
using Operators = std::map<std::string_view, Operator>;

Operators control_operators();
Operators elementwise_operators();
Operators layer_operators();
Operators movement_operators();
Operators random_operators();
Operators recurrent_operators();
Operators selection_operators();

const Operators& all_operators();

/// For a family that only passes values on.
inline Operators taking_any_kind(Operators operators) {
  for (auto& [name, entry] : operators) entry.takes_any_kind = true;
  return operators;
}

}  // namespace ingot::tflite
