// How far the indices of a formula run, as Tensor Comprehensions infers it. In each round, a subscript that
// has just one index of unknown extent allows that the largest extent with which it stays inside its axis,
// and the index takes the least of those. But where all those subscripts are the index alone, their axes must
// be of one length, so that a product of matrices that do not fit is an error.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// `start + steps · indices`, along an axis of a tensor. Every index counts from 0.
struct Subscript {
  Dim start;
  Index steps;
  Dim extent;
  /// For messages: the whole access, as it was written.
  std::string access;
};

/// Completes `extents`, which has an item for each of `indices`, and requires that no subscript leaves its
/// axis.
Shape infer_extents(graph::Builder& builder, const std::vector<std::string>& indices,
                    std::vector<std::optional<Dim>> extents, const std::vector<Subscript>& subscripts);

}  // namespace ingot::ops
