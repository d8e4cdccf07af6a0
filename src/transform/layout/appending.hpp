// The pass `append-in-place`, which lets a key-value cache grow without being copied.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// An output that is an input with more elements appended along a symbolic axis, such as a key-value cache.
struct Growth {
  std::size_t input;
  std::size_t output;
  std::int64_t axis;
  /// The length that is appended. It is a constant or an input symbol, so a caller knows it before the call.
  Dim added;
};

/// Finds a function's growths. No input or output is in two of them.
std::vector<Growth> find_growths(const graph::Function& function);

/// Gives the input and output of each growth a capacity in place of their length, and adds an input that
/// carries the length.
void append_in_place(graph::Function& function);

/// Returns the inputs of a function after `append_in_place`, for a call with no spare capacity.
std::vector<Tensor> with_lengths(std::vector<Tensor> inputs, const std::vector<Growth>& growths);

}  // namespace ingot::passes
