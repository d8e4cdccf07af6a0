// Proves the form of a mask from the operators that compute it. Attention uses this to detect causality. For
// example, `less_equal(iota(n), reshape(iota(n), [n, 1]))` at the index [i, j] is 1 where i - j >= 0 and 0
// elsewhere, and so is a constant lower triangle of ones.
#pragma once

#include "ir/graph/builder.hpp"

namespace ingot::passes {

/// A function of an index that is `inside` where `margin` is not negative, and `outside` elsewhere.
struct StepFunction {
  Dim margin;
  double inside;
  double outside;

  /// Returns the value, if it is provably the same at every index.
  std::optional<double> uniform() const;
};

/// Returns the element of `mask` at a symbolic index as a step function, or nullopt if a search of a bounded
/// number of nodes does not prove it to be one.
std::optional<StepFunction> as_step(graph::Term mask, const Index& index);

/// Returns the element of an integer tensor at a symbolic index as a dim, if the same search proves it to be
/// one.
std::optional<Dim> as_dim(graph::Term x, const Index& index);

}  // namespace ingot::passes
