// The tree-walking part of the interpreter, which runs blocks, branches, loops, calls and operations on
// objects.
#pragma once

#include "ir/interpreter/interpreter.hpp"

namespace ingot::interpreter {

/// The maximum call depth, not counting tail calls.
inline constexpr int deepest_calls = 1000;

/// Runs a block, and returns its results. Each of `symbols` takes its value from the arguments' shapes.
Data run_block(const graph::Block& block, const Data& arguments, const std::vector<Dim>& symbols = {},
               RandomKeys keys = {});

/// Unwraps tensors, and throws if a value is an object.
std::vector<Tensor> tensors_in(const Data& data);

}  // namespace ingot::interpreter
