#include "ir/graph/labels.hpp"

namespace ingot::graph {

std::string label_of(const Dim& symbol) { return symbol.name().substr(0, symbol.name().find(label_end)); }

std::vector<std::string> labels_of(const Function& function) {
  std::vector<std::string> labels;
  std::unordered_set<std::string> seen;
  for (const Dim& symbol : function.input_symbols()) {
    if (seen.insert(label_of(symbol)).second) labels.push_back(label_of(symbol));
  }
  return labels;
}

std::vector<Dim> symbols_labelled(const Function& function, std::string_view label) {
  std::vector<Dim> symbols = function.input_symbols();
  std::erase_if(symbols, [&](const Dim& symbol) { return label_of(symbol) != label; });
  return symbols;
}

}  // namespace ingot::graph
