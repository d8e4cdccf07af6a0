#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// An output that is an input with more joined to it along a symbolic axis, as a key-value cache is.
struct Growth {
  std::size_t input;
  std::size_t output;
  std::int64_t axis;
  /// A constant or an input symbol, so a caller knows it before the call.
  Dim added;
};

/// No port is in two of them.
std::vector<Growth> find_growths(const graph::Function& function);

/// Gives the ports of each growth a capacity in place of their length, and the function one more input.
void append_in_place(graph::Function& function);

/// The inputs of a function after `append_in_place`, for a call with no spare capacity.
std::vector<Tensor> with_lengths(std::vector<Tensor> inputs, const std::vector<Growth>& growths);

}  // namespace ingot::passes
