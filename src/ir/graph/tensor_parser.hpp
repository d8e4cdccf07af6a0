#pragma once

#include "ir/graph/lexer.hpp"
#include "support/tensor.hpp"

namespace ingot::graph {

/// The elements of a constant, which follow its type. `stored` finds a tensor in the weights file.
Tensor parse_tensor(Lexer& lexer, const TensorType& type, FunctionRef<Tensor(const std::string&)> stored);

}  // namespace ingot::graph
