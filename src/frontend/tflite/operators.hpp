// The table of TFLite's builtin operators. To add one, add a line to its family's table in operators/.
#pragma once

#include <functional>

#include "frontend/tflite/node.hpp"

namespace ingot::tflite {

struct Operator {
  std::function<Outputs(const Node&)> translate;
  /// Whether the translation is also correct for complex numbers and variables' handles.
  bool takes_any_kind = false;
};

using Operators = std::map<BuiltinOperator, Operator>;

Operators control_operators();
Operators elementwise_operators();
Operators layer_operators();
Operators movement_operators();
Operators random_operators();
Operators recurrent_operators();
Operators selection_operators();

const Operators& all_operators();

/// Sets `takes_any_kind` for a family of operators that only pass values on.
inline Operators taking_any_kind(Operators operators) {
  for (auto& [code, entry] : operators) entry.takes_any_kind = true;
  return operators;
}

}  // namespace ingot::tflite
