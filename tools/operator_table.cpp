// Prints the importer's table of ONNX operators, with which docs/onnx.md ends.
#include <iostream>

#include "import/onnx/operators.hpp"

int main() {
  // An operator's oldest entry comes last.
  std::map<std::string_view, std::int64_t> first_opsets;
  for (const ingot::onnx::Operator& entry : ingot::onnx::all_operators())
    first_opsets[entry.name] = entry.first_opset;
  std::cout << "| Operator | From opset |\n|---|---|\n";
  for (const auto& [name, opset] : first_opsets) std::cout << "| " << name << " | " << opset << " |\n";
}
