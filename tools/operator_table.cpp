// Prints the table that ends an importer's page in docs/reference/: operator_table FORMAT.
#include <array>
#include <iostream>
#include <set>

#include "frontend/onnx/operators.hpp"
#include "frontend/tflite/operators.hpp"
#include "frontend/tosa/node.hpp"

namespace {

void print_onnx() {
  // An operator's oldest entry comes last.
  std::map<std::string_view, std::int64_t> first_opsets;
  for (const ingot::onnx::Operator& entry : ingot::onnx::all_operators())
    first_opsets[entry.name] = entry.first_opset;
  std::cout << "| Operator | From opset |\n|---|---|\n";
  for (const auto& [name, opset] : first_opsets) std::cout << "| " << name << " | " << opset << " |\n";
}

void print_tflite() {
  std::cout << "| Operator |\n|---|\n";
  std::set<std::string> names;
  for (const auto& [code, entry] : ingot::tflite::all_operators()) names.insert(to_string(code));
  for (const std::string& name : names) std::cout << "| " << name << " |\n";
}

void print_tosa() {
  constexpr std::array versions{"1.0", "before 1.0", "after 1.0"};
  std::cout << "| Operator | TOSA |\n|---|---|\n";
  for (const auto& [name, entry] : ingot::tosa::all_operators())
    std::cout << "| " << entry.name << " | " << versions.at(static_cast<std::size_t>(entry.version))
              << " |\n";
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string_view, void (*)()> printers{
      {"onnx", print_onnx}, {"tflite", print_tflite}, {"tosa", print_tosa}};
  const auto printer = printers.find(count == 2 ? arguments[1] : "");
  if (printer == printers.end()) {
    std::cerr << "usage: operator_table FORMAT\n";
    return 2;
  }
  printer->second();
}
