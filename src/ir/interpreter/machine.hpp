// The interpreter's control flow and objects.
#pragma once

#include "ir/interpreter/interpreter.hpp"

namespace ingot::interpreter {

/// Calls may nest this deep, not counting tail calls.
inline constexpr int deepest_calls = 1000;

/// Each of `symbols` takes its value from the arguments' shapes.
Data run_block(const graph::Block& block, const Data& arguments, const std::vector<Dim>& symbols = {},
               RandomKeys keys = {});

std::vector<Tensor> tensors_in(const Data& data);

}  // namespace ingot::interpreter
