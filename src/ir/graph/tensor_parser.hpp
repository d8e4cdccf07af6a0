// Parses the tensor constants of Graph IR text: `{1, 2}`, `hex "..."` or `stored "name"`, optionally after
// `repeats [shape]` for a broadcast.
#pragma once

#include "ir/graph/lexer.hpp"
#include "support/tensor.hpp"

namespace ingot::graph {

/// Parses the elements of a constant, which follow its type. `stored` looks up a tensor in the weights file.
Tensor parse_tensor(Lexer& lexer, const TensorType& type, FunctionRef<Tensor(const std::string&)> stored);

}  // namespace ingot::graph
