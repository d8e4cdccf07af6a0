// Joins the code that was built for each case of a selector into an `if`. See cases.hpp.
#pragma once

#include "frontend/onnx/value.hpp"

namespace ingot::onnx {

/// What was built for one case.
struct Side {
  std::size_t number;
  /// It yields nothing, because what it must yield depends on the other sides.
  std::unique_ptr<graph::Block> code;
  Values values;
};

/// Moves a side's nodes and requirements to the end of the builder's block.
void inline_code(graph::Builder& builder, Side& side);

/// Builds the `if` that runs the selected side, and gives its results. They are polymorphic where the sides
/// differ in rank or, with `keeps_values`, in the known elements of a small integer tensor.
Values join_sides(ops::FreshSymbols& symbols, const std::shared_ptr<const Selector>& selector,
                  std::vector<Side> sides, bool keeps_values);

}  // namespace ingot::onnx
