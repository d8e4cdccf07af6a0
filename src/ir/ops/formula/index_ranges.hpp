// Range inference for the indices of a formula, as in Tensor Comprehensions. It runs in rounds. Each
// subscript with exactly one index of unknown extent bounds that index, so that the access stays inside its
// axis, and the index gets the smallest of its bounds. For example, in `y[i] += x[i + k] * w[k]`, with x[10]
// and w[3], the first round finds k < 3 and the second i < 8.
//
// If all the bounding subscripts are the bare index, their axes must have equal lengths, so that a product of
// mismatched matrices is an error.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// An affine subscript, `start + steps · indices`, along an axis of `extent` elements. Every index counts
/// from 0.
struct Subscript {
  Dim start;
  Index steps;
  Dim extent;
  /// The whole access as it was written, for error messages.
  std::string access;
};

/// Infers the missing entries of `extents`, which has one for each of `indices`, and requires that every
/// subscript stays in bounds.
Shape infer_extents(graph::Builder& builder, const std::vector<std::string>& indices,
                    std::vector<std::optional<Dim>> extents, const std::vector<Subscript>& subscripts);

}  // namespace ingot::ops
