// Callers know an input's symbolic dim by its label. Dims that share a label but may differ, as ONNX's dims
// of one name may, are distinct symbols: the first is named `label`, and the others `label#suffix`.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::graph {

inline constexpr char label_end = '#';

/// Returns the symbol's name without its `#suffix`.
std::string label_of(const Dim& symbol);

/// The distinct labels of the inputs' symbols, in order of first appearance.
std::vector<std::string> labels_of(const Function& function);
std::vector<Dim> symbols_labelled(const Function& function, std::string_view label);

}  // namespace ingot::graph
