// Joins the code that was built for each case of a selector into an `if`. See cases.hpp.
#pragma once

#include "frontend/onnx/value.hpp"

namespace ingot::onnx {

/// The code and the results of one case, which become one branch of the `if`.
struct Arm {
  std::size_t number;
  /// The block yields nothing yet, because the ranks of its results depend on the other arms.
  std::unique_ptr<graph::Block> code;
  Values values;
};

/// Moves an arm's nodes and requirements to the end of the builder's block.
void inline_code(graph::Builder& builder, Arm& arm);

/// Builds the `if` that runs the selected arm, and returns its results. They are polymorphic where the arms
/// differ in rank or, with `keeps_values`, in the known elements of a small integer tensor.
Values join_arms(ops::FreshSymbols& symbols, const std::shared_ptr<const Selector>& selector,
                 std::vector<Arm> arms, bool keeps_values);

}  // namespace ingot::onnx
