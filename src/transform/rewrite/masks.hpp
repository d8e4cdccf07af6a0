// What can be proved of a mask from how it is made: out of positions, out of a triangular table, or both.
#pragma once

#include "ir/graph/builder.hpp"

namespace ingot::passes {

/// An element that is `inside` where `margin` is not negative, and `outside` elsewhere.
struct Step {
  Dim margin;
  double inside;
  double outside;

  /// The value, if it is the same at every index.
  std::optional<double> uniform() const;
};

/// The element of `mask` at an index of symbols. It looks at a bounded number of nodes.
std::optional<Step> as_step(graph::Term mask, const Index& index);

}  // namespace ingot::passes
